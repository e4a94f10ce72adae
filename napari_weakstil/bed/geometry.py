"""Make valid polygons of what people and other tools draw. Coordinates are x, y."""

from collections.abc import Sequence

import contourpy
import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from shapely import MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry

type Area = Polygon | MultiPolygon

_ELLIPSE_VERTICES = 64
_MAX_COORDINATE = 1e9


def repaired(geometry: BaseGeometry) -> Area:
    """Keep all that the outer rings enclose, less the holes. Spikes and lines are dropped.

    A lasso that overshoots its start encloses part of the area twice; that part stays inside.
    """
    if not geometry.is_valid:
        geometry = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
    parts = polygons_of(geometry)
    return parts[0] if len(parts) == 1 else MultiPolygon(parts)


def polygons_of(geometry: BaseGeometry) -> list[Polygon]:
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return [part for part in parts if isinstance(part, Polygon) and part.area > 0]


def ring_area(vertices: ArrayLike) -> Area:
    """The area inside one list of vertices, closed or not; empty if there is none."""
    points = np.asarray(vertices, float)
    if not (np.abs(points) < _MAX_COORDINATE).all():
        raise ValueError("a coordinate is not a number, or is far beyond any slide")
    return repaired(Polygon(points[:, :2])) if len(points) >= 3 else MultiPolygon()


def area_with_holes(outer: ArrayLike, holes: Sequence[ArrayLike]) -> Area:
    area = ring_area(outer)
    if holes:
        area = repaired(area.difference(shapely.union_all([ring_area(hole) for hole in holes])))
    return area


def ellipse_in(corners: ArrayLike) -> Area:
    """The ellipse inside a rectangle, which is given as four corners in order and may be turned."""
    points = np.asarray(corners, float)
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_VERTICES, endpoint=False)[:, None]
    half_axes = (points[1] - points[0]) / 2, (points[3] - points[0]) / 2
    # Slightly outside the curve, so that the polygon has the ellipse's area.
    step = 2 * np.pi / _ELLIPSE_VERTICES
    spokes = (np.cos(angles) * half_axes[0] + np.sin(angles) * half_axes[1]) / np.sinc(
        step / np.pi
    ) ** 0.5
    return ring_area(points.mean(0) + spokes)


def rectangle_corners(low: ArrayLike, high: ArrayLike) -> ArrayLike:
    (left, top), (right, bottom) = np.asarray(low, float), np.asarray(high, float)
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def contour_area(values: NDArray[np.floating], threshold: float) -> Area:
    """Where a picture is above `threshold`, in its pixels from its corner."""
    generator = contourpy.contour_generator(z=np.pad(values, 1), fill_type="OuterOffset")
    points, offsets = generator.filled(threshold, np.inf)[:2]
    # The padding shifts by one pixel, and a pixel's value stands at its center.
    rings = (np.split(each - 0.5, at[1:-1]) for each, at in zip(points, offsets, strict=True))  # type: ignore[operator, index]
    return repaired(MultiPolygon([(outer, holes) for outer, *holes in rings]).simplify(0.25))
