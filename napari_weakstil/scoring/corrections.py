"""Apply a reader's corrections: to marks where the encoder has them, and else to scores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_weakstil.bed.correction import Claim, Correction
from napari_weakstil.bed.coverage import covered_parts_at, covered_share_at
from napari_weakstil.bed.geometry import Area, repaired
from napari_weakstil.features.grid import TileGrid, Tiles
from napari_weakstil.model import points
from napari_weakstil.model.points import POINTS_PER_SQUARE, Ground, Nucleus, Points
from napari_weakstil.model.spec import SQUARES_PER_TILE
from napari_weakstil.scoring.tile_map import Squares, TileMap

_Indices = NDArray[np.intp]


def in_tiles(corrections: Sequence[Correction], grid: TileGrid) -> tuple[Correction, ...]:
    """The same, in tiles from the slide's corner and cut to the slide."""
    frame = shapely.box(0, 0, grid.columns, grid.rows)
    scaled = (
        replace(
            each,
            area=repaired(shapely.transform(each.area, lambda xy: xy / grid.tile_size_px) & frame),
        )
        for each in corrections
    )
    return tuple(each for each in scaled if not each.area.is_empty)


def painted_shares(
    corrections: Sequence[Correction],
    tiles: Tiles,
    grid: TileGrid,
    side: int = SQUARES_PER_TILE,
    *,
    bed: Area | None = None,
) -> Iterator[tuple[Correction, _Indices, Squares]]:
    """For each of `in_tiles`: which of `tiles` it may touch, and its share of their squares.

    With a `bed`, in tiles too, that is its share of what the bed has of each square.
    """
    rows, columns = np.divmod(tiles, grid.columns)
    within = np.indices((side, side))[:, None]
    for each in corrections:
        (near,) = np.nonzero(_near(each, rows, columns, 1))
        ys, xs = np.stack([rows[near], columns[near]])[..., None, None] * side + within
        if bed is None:
            yield each, near, covered_share_at(each.area, 1 / side, ys, xs)
            continue
        local = repaired(shapely.clip_by_rect(bed, *np.add(each.area.bounds, (-1, -1, 1, 1))))
        if not (painted := repaired(each.area & local)).is_empty:
            part, whole = (covered_share_at(area, 1 / side, ys, xs) for area in (painted, local))
            yield each, near, np.minimum(part / np.maximum(whole, 1e-6), 1)


def point_shares(area: Area, rows: _Indices, columns: _Indices) -> NDArray[np.float32]:
    """Of each point of the squares at these places on the slide. `area` is in tiles."""
    return covered_parts_at(area, 1 / SQUARES_PER_TILE, rows, columns, POINTS_PER_SQUARE)


def corrected_points(
    squares: Points, rows: _Indices, columns: _Indices, corrections: Sequence[Correction]
) -> Points:
    """Of the squares at these places. Later corrections lie on top of earlier ones."""
    squares = squares.copy()
    for each in corrections:
        if each.claim is not Claim.OWN_SCORE:
            (near,) = np.nonzero(_near(each, rows, columns, SQUARES_PER_TILE))
            is_painted = point_shares(each.area, rows[near], columns[near]) >= 0.5
            found = squares[near]
            squares[near] = np.where(is_painted, _claimed(each.claim).take(found), found)
    return squares


def corrected_scores(
    tile_map: TileMap, corrections: Sequence[Correction], has_marks: bool, bed: Area
) -> TileMap:
    """With marks, only a reader's own score is left to apply."""
    if all(has_marks and each.claim is not Claim.OWN_SCORE for each in corrections):
        return tile_map
    score, weight = tile_map.score.copy(), tile_map.weight.copy()
    for each, near, share in painted_shares(corrections, tile_map.tiles, tile_map.grid, bed=bed):
        if each.claim is Claim.OWN_SCORE or (each.claim is Claim.NOT_LYMPHOCYTES and not has_marks):
            score[near] += share * ((each.stil_percent or 0) / 100 - score[near])
        elif has_marks:
            # The marks have the last word again, over any own score painted here before.
            score[near] += share * (tile_map.score[near] - score[near])
        elif each.claim is Claim.TUMOR:
            weight[near] *= 1 - share
        else:
            full = 1 if tile_map.weight_is_stroma else tile_map.weight[near]
            weight[near] += share * (full - weight[near])
    return replace(tile_map, score=score, weight=weight)


def _near(
    correction: Correction, rows: _Indices, columns: _Indices, per_tile: int
) -> NDArray[np.bool_]:
    left, top, right, bottom = np.multiply(correction.area.bounds, per_tile)
    near: NDArray[np.bool_] = (
        (columns + 1 > left) & (columns < right) & (rows + 1 > top) & (rows < bottom)
    )
    return near


@cache
def _claimed(claim: Claim) -> Points:
    """What becomes of each value that a point can have."""
    found = np.arange(len(Ground) << points.GROUND_SHIFT, dtype=np.int16)
    ground, nucleus = points.ground_of(found), points.nucleus_of(found)
    is_lymphocyte = nucleus == Nucleus.LYMPHOCYTE
    if claim is Claim.NOT_LYMPHOCYTES:
        other = np.where(is_lymphocyte, Nucleus.OTHER, nucleus)
        claimed = points.remarked(found, ground, other, False)
    elif claim is Claim.TUMOR:
        claimed = points.remarked(found, Ground.TUMOR, nucleus, False)
    else:
        claimed = points.remarked(found, Ground.STROMA, nucleus, is_lymphocyte)
    return np.where(ground == Ground.NONE, found, claimed)
