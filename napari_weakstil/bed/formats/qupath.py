"""QuPath's GeoJSON, whose coordinates count from the corner of the scanned area."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import shapely
from shapely.affinity import translate

from napari_weakstil.bed.geometry import Area, area_with_holes, repaired
from napari_weakstil.bed.outline import EXCLUSION_CLASS, Shape, class_of
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import BedError
from napari_weakstil.slide.base import Slide
from napari_weakstil.storage import write_text

BED_RGB = (0, 200, 255)
EXCLUSION_RGB = (255, 110, 0)

_WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")
_DETECTIONS = ("detection", "cell", "tile", "PathDetectionObject", "PathCellObject")


def read_geojson(document: Any, slide: Slide | None) -> Iterator[Shape]:
    origin = slide.scan_origin_px if slide else (0, 0)
    for feature in _features(document):
        properties = feature.get("properties") or {}
        kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
        if kind not in _DETECTIONS:
            parts = list(_areas(feature["geometry"]))
            area = parts[0] if len(parts) == 1 else repaired(shapely.union_all(parts))
            yield Shape(
                translate(area, *origin),
                class_of(_classification(properties), properties.get("name")),
            )


def write_bed(bed: TumorBed, path: str | os.PathLike[str], slide: Slide | None) -> None:
    """Write regions and exclusions as QuPath annotations. `slide` gives the scan's corner."""
    if not bed.regions or bed.whole_tissue:
        raise BedError("There is no outline to export. Draw or import a tumor bed first.")
    classes = [("Tumor bed", BED_RGB)] * len(bed.regions) + [
        (EXCLUSION_CLASS if each.name == "other" else each.name, EXCLUSION_RGB)
        for each in bed.exclusions
    ]
    properties = (
        {"objectType": "annotation", "classification": {"name": name, "color": color}}
        for name, color in classes
    )
    areas = [repaired(area) for area in (*bed.regions, *(each.area for each in bed.exclusions))]
    write_features(areas, properties, Path(path), slide)


def write_features(
    areas: Sequence[Area], properties: Iterable[dict[str, Any]], path: Path, slide: Slide | None
) -> None:
    origin = slide.scan_origin_px if slide else (0, 0)
    geometries = shapely.to_geojson(shapely.transform(areas, lambda points: points - origin))
    features = [
        {"type": "Feature", "geometry": json.loads(geometry), "properties": each}
        for geometry, each in zip(geometries, properties, strict=True)
    ]
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features}))


def _features(document: Any) -> Iterator[dict[str, Any]]:
    if isinstance(document, list):
        for item in document:
            yield from _features(item)
    elif document["type"] == "FeatureCollection":
        yield from _features(document["features"])
    else:
        yield document if document["type"] == "Feature" else {"geometry": document}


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


def _classification(properties: dict[str, Any]) -> str | None:
    match properties:
        case {"classification": str(name) | {"name": str(name)}}:
            return name
        case {"classification": {"names": list(names)}}:
            return ": ".join(names)
    return None
