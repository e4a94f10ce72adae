"""QuPath's GeoJSON, whose coordinates count from the corner of the scanned area."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import shapely
from shapely.affinity import translate

from napari_weakstil.bed.class_names import EXCLUSION_CLASS, class_of
from napari_weakstil.bed.geometry import Area, area_with_holes, repaired
from napari_weakstil.bed.outline import BED_CLASS, WHOLE_TISSUE_CLASS, Origin, Shape
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import BedError
from napari_weakstil.slide.base import Slide
from napari_weakstil.storage import write_text

BED_FORMAT_VERSION = 1
BED_RGB = (0, 200, 255)
EXCLUSION_RGB = (255, 110, 0)
CORRECTION_RGB = (20, 20, 20)

_WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
# As QuPath has named them in any release, without "Path", "Object" and letter case.
_NOT_ANNOTATIONS = ("detection", "cell", "tile", "tmacore", "root")
# Where tools put a shape's class, the most telling first.
_CLASS_KEYS = (
    "classification", "pathclass", "class", "classname", "group", "groupname", "label", "category",
)  # fmt: skip


def read_geojson(document: Any, slide: Slide | None) -> Iterator[Shape]:
    origin, is_own = slide.scan_origin_px if slide else (0, 0), is_own_export(document)
    for feature in _features(document):
        properties = _properties(feature)
        kind = str(properties.get("objecttype") or feature.get("id")).lower().replace("_", "")
        if kind.removeprefix("path").removesuffix("object") not in _NOT_ANNOTATIONS:
            parts = list(_areas(feature["geometry"]))
            area = parts[0] if len(parts) == 1 else repaired(shapely.union_all(parts))
            name = _words(properties.get("name")) or _words(properties.get("label"))
            label = class_of(_classification(properties), name)
            is_exclusion = is_own and _color(properties) == EXCLUSION_RGB
            name = "other" if label == EXCLUSION_CLASS else label
            yield Shape(translate(area, *origin), label, name if is_exclusion else None)


def is_own_export(document: Any) -> bool:
    """By its bed's class and color, which 0.1.0 wrote too and which survive a trip to QuPath."""
    described = map(_properties, _features(document))
    return any(
        _color(each) == BED_RGB and _classification(each) in (BED_CLASS, WHOLE_TISSUE_CLASS)
        for each in described
    )


def made_from(document: Any) -> Origin | None:
    match document:
        case {"weakstil": {"made_from": {"name": str(name), "sha256": str(sha256)}}}:
            return Origin(name, sha256)
    return None


def write_bed(
    bed: TumorBed,
    path: str | os.PathLike[str],
    slide: Slide | None,
    *,
    origin: Origin | None = None,
    figures: Mapping[str, float | str] | None = None,
) -> None:
    """Write regions and exclusions as QuPath annotations. `slide` gives the scan's corner.

    Whole tissue is the slide's frame. The numbers among `figures` become measurements.
    """
    regions, name = bed.regions, BED_CLASS
    if bed.whole_tissue and slide:
        regions, name = (shapely.box(0, 0, *slide.size_px),), WHOLE_TISSUE_CLASS
    elif bed.whole_tissue or not regions:
        raise BedError("There is no outline to export. Draw or import a tumor bed first.")
    figures = dict(figures or {})
    if slide and slide.has_pixel_size and not bed.whole_tissue:
        area_px = bed.on_slide(*slide.size_px).area
        figures.setdefault("bed_area_mm2", area_px * (slide.mpp / 1000) ** 2 * slide.aspect)
    numbers = {key: value for key, value in figures.items() if not isinstance(value, str)}
    properties = [_annotation(name, BED_RGB) | {"measurements": numbers}] * len(regions) + [
        _annotation(EXCLUSION_CLASS if each.name == "other" else each.name, EXCLUSION_RGB)
        for each in bed.exclusions
    ]
    properties += [_annotation(each.class_name, CORRECTION_RGB) for each in bed.corrections]
    marked = [each.area for each in bed.exclusions] + [each.area for each in bed.corrections]
    areas = [repaired(area) for area in (*regions, *marked)]
    about = {"format_version": BED_FORMAT_VERSION, "made_from": origin and asdict(origin)}
    write_features(areas, properties, Path(path), slide, weakstil=about | figures)


def _annotation(name: str, color: tuple[int, int, int]) -> dict[str, Any]:
    return {"objectType": "annotation", "classification": {"name": name, "color": color}}


def write_features(
    areas: Sequence[Area],
    properties: Iterable[dict[str, Any]],
    path: Path,
    slide: Slide | None,
    **members: Any,
) -> None:
    origin = slide.scan_origin_px if slide else (0, 0)
    geometries = shapely.to_geojson(shapely.transform(areas, lambda points: points - origin))
    features = [
        {"type": "Feature", "geometry": json.loads(geometry), "properties": each}
        for geometry, each in zip(geometries, properties, strict=True)
    ]
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features, **members}))


def _features(document: Any) -> Iterator[dict[str, Any]]:
    if isinstance(document, list):
        for item in document:
            yield from _features(item)
    elif document["type"] == "FeatureCollection":
        yield from _features(document["features"])
    elif document["type"] == "Feature":
        yield document
        for holder in (document, document.get("properties") or {}):
            yield from _features(holder.get("childObjects") or holder.get("children") or [])
    else:
        yield {"geometry": document}


def _properties(feature: dict[str, Any]) -> dict[str, Any]:
    stored = feature.get("properties") or {}
    return {key.lower().replace("_", ""): value for key, value in stored.items()}


def _areas(geometry: dict[str, Any] | None) -> Iterator[Area]:
    match geometry:
        case {"type": "Polygon", "coordinates": rings}:
            yield area_with_holes(rings[0] if rings else [], rings[1:])
        case {"type": "MultiPolygon", "coordinates": polygons}:
            yield from (area_with_holes(outer, holes) for outer, *holes in polygons)
        case {"type": "GeometryCollection", "geometries": members}:
            for member in members:
                yield from _areas(member)
        case {"type": kind} if kind not in _WITHOUT_AREA:
            raise ValueError(f"'{kind}' is not a kind of GeoJSON geometry with coordinates")


def _color(properties: dict[str, Any]) -> tuple[int, ...] | None:
    match properties:
        case {"classification": {"color": list(color)}}:
            return tuple(color)
    return None


def _classification(properties: dict[str, Any]) -> str | None:
    return next(filter(None, (_words(properties.get(key)) for key in _CLASS_KEYS)), None)


def _words(value: Any) -> str | None:
    match value:
        case str() | int():
            return str(value)
        case {"names": list(names)} | list(names):
            return ": ".join(map(str, names))
        case {"name": inner} | {"value": inner}:
            return _words(inner)
    return None
