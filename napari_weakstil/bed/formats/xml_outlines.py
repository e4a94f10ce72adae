"""The XML of ASAP, ImageScope, HALO and Hamamatsu's NDP.view."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.affinity import affine_transform

from napari_weakstil.bed.class_names import EXCLUSION_CLASS, UNCLASSIFIED, class_of, exclusion_name
from napari_weakstil.bed.geometry import Area, ellipse_in, rectangle_corners, repaired, ring_area
from napari_weakstil.bed.outline import Shape
from napari_weakstil.errors import BedError
from napari_weakstil.slide.base import Slide

_ASAP_WITH_AREA = ("polygon", "rectangle", "spline")
# `_2` is CAMELYON16's group for normal tissue inside a tumor.
_ASAP_NEGATIVE_GROUPS = ("negative", "_2")
# ImageScope numbers the kinds that HALO names. The others are arrows, rulers and pins.
_POLYGONS, _RECTANGLES, _ELLIPSES = ("0", "polygon"), ("1", "rectangle"), ("2", "ellipse")


def read_asap(root: Element) -> Iterator[Shape]:
    parents = {group.get("Name"): group.get("PartOfGroup", "") for group in root.iter("Group")}
    for annotation in root.iter("Annotation"):
        if annotation.get("Type", "polygon").lower() in _ASAP_WITH_AREA:
            points = sorted(annotation.iter("Coordinate"), key=lambda p: int(p.get("Order", 0)))
            group = annotation.get("PartOfGroup", "None")
            if group.lower() in _ASAP_NEGATIVE_GROUPS:
                group = EXCLUSION_CLASS
            elif exclusion_name(parents.get(group, "")):
                group = f"{parents[group]}: {group}"
            label = class_of("" if group == "None" else group, annotation.get("Name"))
            yield Shape(ring_area(_vertices(points)), label)


def read_aperio_layers(root: Element) -> Iterator[Shape]:
    """ImageScope and HALO. A negative region is a hole in its own layer, or else in the bed."""
    for number, layer in enumerate(root.iter("Annotation"), 1):
        regions = [(region, _region_area(region)) for region in layer.iter("Region")]
        drawn = [(region, area) for region, area in regions if not _is_negative(region)]
        negatives = [area for region, area in regions if _is_negative(region)]
        holes, cut = shapely.union_all(negatives), shapely.STRtree([area for _, area in drawn])
        name = (layer.get("Name") or "").strip() or _attribute(layer)
        is_mixed = len({_attribute(region).casefold() for region, _ in drawn}) > 1
        for region, area in drawn:
            own, text = _attribute(region), region.get("Text")
            label = f"{name}: {own}" if name and own and is_mixed else name or own
            label = class_of(class_of(label or text or f"Layer {number}", own), text)
            yield Shape(repaired(area.difference(holes)), label)
        for area in negatives:
            if not any(area.intersection(each).area for each in cut.geometries[cut.query(area)]):
                yield Shape(area, name if exclusion_name(name) else EXCLUSION_CLASS)


def _attribute(element: Element) -> str:
    """ImageScope's users type a class as an attribute's value or name. Analyses leave numbers."""
    for attribute in element.findall("Attributes/Attribute"):
        words = (attribute.get("Value") or attribute.get("Name") or "").strip()
        if any(map(str.isalpha, words)) and words.lower() != "description":
            return words
    return ""


def read_ndpa(root: Element, slide: Slide | None) -> Iterator[Shape]:
    """Without a slide, the shapes are in µm from the center of the glass."""
    transform = _ndpa_transform(slide)
    for state in root.iter("ndpviewstate"):
        for annotation in state.iter("annotation"):
            area = affine_transform(_ndpa_area_nm(annotation), transform)
            yield Shape(area, (state.findtext("title") or "").strip() or UNCLASSIFIED)


def _is_negative(region: Element) -> bool:
    return region.get("NegativeROA", "0").lower() in ("1", "true")


def _region_area(region: Element) -> Area:
    kind = region.get("Type", "0").lower()
    points = _vertices([*region.iter("Vertex"), *region.iter("V")])
    if kind in _ELLIPSES and len(points) <= 4:
        return ellipse_in(rectangle_corners(points.min(0), points.max(0)))
    if kind in _RECTANGLES and len(points) == 2:
        return ring_area(rectangle_corners(points.min(0), points.max(0)))
    return ring_area(points if kind in _POLYGONS + _RECTANGLES + _ELLIPSES else [])


def _ndpa_area_nm(annotation: Element) -> Area:
    if annotation.get("type") == "circle":
        *center, radius = (_number(annotation.findtext(name)) for name in ("x", "y", "radius"))
        return ellipse_in(rectangle_corners(np.array(center) - radius, np.array(center) + radius))
    points = annotation.iter("point") if annotation.findtext("closed", "").strip() == "1" else ()
    return ring_area([[_number(point.findtext(name)) for name in "xy"] for point in points])


def _ndpa_transform(slide: Slide | None) -> list[float]:
    if slide is None:
        return [1e-3, 0, 0, 1e-3, 0, 0]
    scales, shifts = [], []
    for axis, size_px in zip("XY", slide.size_px, strict=True):
        offset_nm = slide.properties.get(f"hamamatsu.{axis}OffsetFromSlideCentre")
        # The file's own pixel size for each axis made these coordinates, whatever the user gave.
        mpp = slide.properties.get(f"openslide.mpp-{axis.lower()}")
        if offset_nm is None or mpp is None:
            raise BedError(
                f"An NDPA outline needs the NDPI that it was drawn on, and {slide.path.name} "
                "is none. Open the original scan."
            )
        scales.append(1 / (1000 * float(mpp)))
        shifts.append(size_px / 2 - float(offset_nm) * scales[-1])
    return [scales[0], 0, 0, scales[1], *shifts]


def _vertices(points: Iterable[Element]) -> NDArray[np.float64]:
    return np.array([[_number(point.attrib[axis]) for axis in "XY"] for point in points])


def _number(text: str | None) -> float:
    """These tools write numbers in the user's locale."""
    return float((text or "").replace(",", "."))
