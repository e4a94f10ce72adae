"""The exact share of each grid cell that a polygon covers."""

from functools import lru_cache

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_weakstil.bed.geometry import Area, polygons_of

_ROUNDING_NOISE = 1e-6


def covered_share(
    area: Area, origin: tuple[float, float], cell_side: float, shape: tuple[int, int]
) -> NDArray[np.float32]:
    """Return (rows, columns) shares for a grid from `origin` (x, y) that contains `area`.

    Each edge adds the signed area to its right, as font rasterizers do. Time grows with cells
    plus vertices, where clipping each cell would grow with their product.
    """
    rows, columns = shape
    cells, steps = _steps(area, origin, cell_side, shape)
    totals = np.bincount(cells, steps, minlength=rows * (columns + 1))
    return _rounded(totals.reshape(rows, columns + 1).cumsum(1)[:, :-1])


def covered_share_at(
    area: Area, cell_side: float, rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[np.float32]:
    """The same for single cells of a grid from 0, 0. Time does not grow with the other cells."""
    cells, running, width = _running_shares(area, cell_side)
    wanted = rows * (width + 1) + np.minimum(columns, width)
    return running[np.searchsorted(cells, wanted, "right")]


def covered_parts_at(
    area: Area, cell_side: float, rows: NDArray[np.intp], columns: NDArray[np.intp], parts: int
) -> NDArray[np.float32]:
    """(cells, parts, parts), for cells that are divided further. Only those on a line take time."""
    whole = covered_share_at(area, cell_side, rows, columns)
    shares = whole.repeat(parts**2).reshape(-1, parts, parts)
    cut = (whole > 0) & (whole < 1)
    corners = np.stack([rows[cut], columns[cut]])[..., None, None] * parts
    places = corners + np.indices((parts, parts))[:, None]
    shares[cut] = covered_share_at(area, cell_side / parts, *places)
    return shares


# A large bed is measured in batches.
@lru_cache(8)
def _running_shares(
    area: Area, cell_side: float
) -> tuple[NDArray[np.intp], NDArray[np.float32], int]:
    """The cells at which the share changes, the shares before and between them, and the width."""
    width, height = (int(end / cell_side) + 1 for end in area.bounds[2:])
    cells, steps = _steps(area, (0, 0), cell_side, (height, width))
    order = np.argsort(cells)
    # Each row's steps add up to nothing, so one running sum serves all rows.
    return cells[order], _rounded(np.concatenate([[0], steps[order].cumsum()])), width


def _steps(
    area: Area, origin: tuple[float, float], cell_side: float, shape: tuple[int, int]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Where the share changes along a row, and by how much. Rows have a spare cell at the end."""
    rows, columns = shape
    rings = shapely.get_rings(shapely.orient_polygons(polygons_of(area)))
    points, ring_of = shapely.get_coordinates(rings, return_index=True)
    points = (points - origin) / cell_side
    is_edge = ring_of[1:] == ring_of[:-1]
    starts, ends = points[:-1][is_edge], points[1:][is_edge]
    for axis in (0, 1):
        starts, ends = _split_at_grid_lines(starts, ends, axis)

    x, y = ((starts + ends) / 2).T
    column = x.astype(np.intp).clip(0, columns - 1)
    cell = y.astype(np.intp).clip(0, rows - 1) * (columns + 1) + column
    height = starts[:, 1] - ends[:, 1]
    left_part = height * (x - column)
    return np.concatenate([cell, cell + 1]), np.concatenate([height - left_part, left_part])


def _rounded(exact: NDArray[np.float64]) -> NDArray[np.float32]:
    share = exact.astype(np.float32)
    share[share < _ROUNDING_NOISE] = 0
    return np.minimum(share, 1, out=share)


def _split_at_grid_lines(
    starts: NDArray[np.float64], ends: NDArray[np.float64], axis: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    a, b = starts[:, axis], ends[:, axis]
    first_strip = np.floor(np.minimum(a, b))
    pieces = np.maximum(np.ceil(np.maximum(a, b)) - first_strip, 1).astype(np.intp)
    edge = np.repeat(np.arange(len(a)), pieces)
    strip = first_strip[edge] + np.arange(len(edge)) - (pieces.cumsum() - pieces)[edge]
    a, b, is_whole = a[edge], b[edge], pieces[edge] == 1
    span = np.where(is_whole, 1, b - a)
    enter = np.where(is_whole, 0, (a.clip(strip, strip + 1) - a) / span)
    leave = np.where(is_whole, 1, (b.clip(strip, strip + 1) - a) / span)
    start, direction = starts[edge], (ends - starts)[edge]
    return start + enter[:, None] * direction, start + leave[:, None] * direction
