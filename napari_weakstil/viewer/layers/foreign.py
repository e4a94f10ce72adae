"""Read a bed from one of the user's own Shapes or Labels layers."""

import math
from collections.abc import Callable
from pathlib import Path

import napari
import numpy as np
import shapely
from napari.layers import Labels, Layer, Shapes

from napari_weakstil.bed.class_names import UNCLASSIFIED
from napari_weakstil.bed.formats.masks import MAX_TRACED_PIXELS, traced
from napari_weakstil.bed.geometry import Area, ellipse_in, repaired, ring_area
from napari_weakstil.bed.outline import Outline, Shape
from napari_weakstil.errors import BedError
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.layers.placement import CANVAS_KEY, world_per_px

_MAX_LABELS = 64


def foreign_layers(viewer: napari.Viewer) -> list[Layer]:
    return [
        layer
        for layer in viewer.layers
        if isinstance(layer, Shapes | Labels)
        and layer.ndim == 2
        and CANVAS_KEY not in layer.metadata
    ]


def shape_area(vertices: np.ndarray, kind: str) -> Area:
    """From napari's rows and columns. Lines enclose nothing."""
    corners = np.asarray(vertices, float)[:, ::-1]
    return (
        ellipse_in(corners)
        if kind == "ellipse"
        else ring_area([] if kind in ("line", "path") else corners)
    )


def outline_reader(layer: Layer, slide: Slide) -> Callable[[], Outline]:
    """Call it on the window's thread, and what it returns on any. It lies as it is shown."""
    world = np.array([layer.data_to_world(place) for place in ((0, 0), (0, 1), (1, 0))])[:, ::-1]
    corner, *steps = world / world_per_px(slide) + 0.5
    is_shapes, name = isinstance(layer, Shapes), layer.name
    drawn = list(zip(layer.data, layer.shape_type, strict=True)) if is_shapes else []
    labels = None if is_shapes else (layer.data[0] if layer.multiscale else layer.data)

    def read() -> Outline:
        shapes = [Shape(shape_area(*each)) for each in drawn] if labels is None else _traced(labels)
        onto = np.array(steps) - corner
        placed = (
            Shape(repaired(shapely.transform(each.area, lambda xy: xy @ onto + corner)), each.label)
            for each in shapes
        )
        if not (kept := tuple(each for each in placed if not each.area.is_empty)):
            raise BedError(f"The layer {name} holds nothing with an area. Draw on it first.")
        return Outline(Path(name), kept)

    return read


def _traced(labels: np.ndarray) -> list[Shape]:
    step = math.ceil(math.sqrt(math.prod(labels.shape) / MAX_TRACED_PIXELS))
    values = np.asarray(labels[step // 2 :: step, step // 2 :: step])
    present = np.unique(values[values != 0])
    # So many are objects, and not classes.
    masks = {UNCLASSIFIED: values != 0} if not 1 < len(present) <= _MAX_LABELS else None
    each_mask = masks.items() if masks else ((f"label {v}", values == v) for v in present)
    return [
        Shape(shapely.transform(traced(mask), lambda xy: xy * step - 0.5), label)
        for label, mask in each_mask
    ]
