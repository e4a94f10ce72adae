"""HistomicsUI's JSON: a bare annotation, a document around one, or a list of either."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from shapely.affinity import rotate

from napari_weakstil.bed.class_names import class_of
from napari_weakstil.bed.geometry import (
    Area,
    area_with_holes,
    ellipse_in,
    rectangle_corners,
    ring_area,
)
from napari_weakstil.bed.outline import Shape


def is_histomics(document: Any) -> bool:
    return any("elements" in annotation for annotation in _annotations(document))


def read_histomics(document: Any) -> Iterator[Shape]:
    for annotation in _annotations(document):
        for element in annotation.get("elements", ()):
            label = element.get("label", {}).get("value")
            group = element.get("group") or label or annotation.get("name")
            yield Shape(_area(element), class_of(group, label))


def _annotations(document: Any) -> list[dict[str, Any]]:
    return [
        each.get("annotation", each)
        for each in (document if isinstance(document, list) else [document])
    ]


def _area(element: dict[str, Any]) -> Area:
    match element:
        case {"type": "polyline", "closed": True}:
            return area_with_holes(element["points"], element.get("holes", []))
        case {"type": "circle", "radius": radius}:
            half_size = np.array([radius, radius], float)
        case {"type": "rectangle" | "ellipse", "width": width, "height": height}:
            half_size = np.array([width, height], float) / 2
        case _:
            return ring_area([])
    center = np.array(element["center"][:2], float)
    corners = rectangle_corners(center - half_size, center + half_size)
    upright = ring_area(corners) if element["type"] == "rectangle" else ellipse_in(corners)
    return rotate(upright, element.get("rotation", 0), tuple(center), use_radians=True)
