"""What a `nuclei` encoder finds in a tile: one small number for each 4 µm point.

Its bits say what the ground there is, which nucleus lies there, where it lies to 1 µm, and how much
it counts. Every tile then has the same size, on a GPU and in the cache.
"""

from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_weakstil.model.spec import SQUARES_PER_TILE, TILE_UM

POINT_UM = 4
POINTS_PER_TILE = round(TILE_UM / POINT_UM)
POINTS_PER_SQUARE = POINTS_PER_TILE // SQUARES_PER_TILE

GROUND_SHIFT, WEIGHT_SHIFT, NUCLEUS_SHIFT, ROW_SHIFT = 10, 6, 4, 2
FULL_WEIGHT = 15

Points = NDArray[np.int16]


class Ground(IntEnum):
    NONE = 0
    """Glass, fat, or tissue that cannot be read."""
    TUMOR = 1
    STROMA = 2
    OTHER = 3
    """Blood, pus and necrosis."""


class Nucleus(IntEnum):
    NONE = 0
    LYMPHOCYTE = 1
    """Plasma cells too."""
    TUMOR = 2
    OTHER = 3


def ground_of(points: Points) -> Points:
    return points >> np.int16(GROUND_SHIFT)


def nucleus_of(points: Points) -> Points:
    return points >> np.int16(NUCLEUS_SHIFT) & np.int16(3)


def weight_of(points: Points) -> NDArray[np.float32]:
    """1 for a lymphocyte that is surely one and surely in stroma, less if in doubt, else 0."""
    return (points >> WEIGHT_SHIFT & FULL_WEIGHT).astype(np.float32) / np.float32(FULL_WEIGHT)


def unmarked(points: Points) -> Points:
    return ground_of(points) << np.int16(GROUND_SHIFT)


def remarked(points: Points, ground: ArrayLike, nucleus: ArrayLike, counts: ArrayLike) -> Points:
    """With each nucleus in its place. It counts in full or not at all."""
    parts = np.asarray(ground) << GROUND_SHIFT | np.asarray(nucleus) << NUCLEUS_SHIFT
    weight = np.asarray(counts) * FULL_WEIGHT << WEIGHT_SHIFT
    marked: Points = (points & (1 << NUCLEUS_SHIFT) - 1 | parts | weight).astype(np.int16)
    return marked


def positions_um(
    points: Points, rows: NDArray[np.intp], columns: NDArray[np.intp]
) -> NDArray[np.float64]:
    """One x, y for the nucleus of each point, given the points' places."""
    offsets_um = np.stack([points & 3, points >> ROW_SHIFT & 3], -1) + 0.5
    positions: NDArray[np.float64] = np.stack([columns, rows], -1) * POINT_UM + offsets_um
    return positions


def by_square(points: Points) -> Points:
    """View (tiles, 64, 64) as (tiles, 8, 8, 8, 8): a square's row and column, then a point's."""
    sides = (SQUARES_PER_TILE, POINTS_PER_SQUARE) * 2
    return points.reshape(len(points), *sides).swapaxes(2, 3)


def tally(squares: Points, in_bed: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
    """Measure (..., 8, 8) points, in the order of `Tally`. `in_bed` weighs only their areas."""
    flat = squares.reshape(*squares.shape[:-2], POINTS_PER_SQUARE**2)
    ground, nucleus = ground_of(flat), nucleus_of(flat)
    is_stroma = ground == Ground.STROMA
    shares = 1 if in_bed is None else in_bed.reshape(flat.shape)
    areas = [(mask * shares).mean(-1) for mask in (ground > 0, is_stroma)]
    marks = [nucleus == kind for kind in (Nucleus.LYMPHOCYTE, Nucleus.TUMOR, Nucleus.OTHER)]
    counts = [mask.sum(-1) for mask in (marks[0] & is_stroma, *marks)]
    return np.stack([*areas, weight_of(flat).sum(-1), *counts], -1, dtype=np.float32)
