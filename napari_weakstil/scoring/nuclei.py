"""The marked nuclei inside a bed. Each is in or out by its own position."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_weakstil.bed.correction import Correction
from napari_weakstil.bed.geometry import Area
from napari_weakstil.features.grid import TileGrid, Tiles
from napari_weakstil.model import points
from napari_weakstil.model.points import POINTS_PER_SQUARE, POINTS_PER_TILE, Ground, Points
from napari_weakstil.model.spec import SQUARES_PER_TILE, TILE_UM
from napari_weakstil.scoring.corrections import corrected_points, point_shares

_TILES_AT_ONCE = 256

_Indices = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Nuclei:
    """Arrays with one row a nucleus."""

    positions_px: NDArray[np.float64]
    """x and y at level 0, from the slide's corner."""
    classes: NDArray[np.int16]
    """Values of `Nucleus`."""
    grounds: NDArray[np.int16]
    """Values of `Ground`."""
    weights: NDArray[np.float32]
    """How much each counts in the score: see `weight_of`."""

    @property
    def in_stroma(self) -> NDArray[np.bool_]:
        return np.equal(self.grounds, Ground.STROMA)


@dataclass(frozen=True, eq=False)
class Marks:
    all_points: Points
    """One row for each tile of the grid."""
    tiles: Tiles
    area: Area
    """The bed, in tiles from the slide's corner."""
    grid: TileGrid
    corrections: Sequence[Correction] = ()
    """In tiles too."""

    def points_in_bed(self) -> Points:
        """One row for each of `tiles`, with nothing beyond the bed's line."""
        is_inside = point_shares(self.area, *self._squares_of(self.tiles)) >= 0.5
        return self._points(self.tiles) * _by_tile(is_inside)

    def batches(self) -> Iterator[Nuclei]:
        """In parts, since a bed may hold millions."""
        # Testing points prepares a geometry, after which threads may not share it.
        area = copy(self.area)
        for start in range(0, len(self.tiles), _TILES_AT_ONCE):
            tiles = self.tiles[start : start + _TILES_AT_ONCE]
            found = self._points(tiles)
            index, rows, columns = np.nonzero(points.nucleus_of(found))
            found = found[index, rows, columns]
            places = _places(found, *_on_slide(tiles[index], rows, columns, self.grid))
            inside = shapely.contains_xy(area, places)
            yield Nuclei(
                places[inside] * self.grid.tile_size_px,
                points.nucleus_of(found[inside]),
                points.ground_of(found[inside]),
                points.weight_of(found[inside]),
            )

    def _points(self, tiles: Tiles) -> Points:
        found = self.all_points[tiles]
        if not self.corrections:
            return found
        squares = points.by_square(found).reshape(-1, POINTS_PER_SQUARE, POINTS_PER_SQUARE)
        return _by_tile(corrected_points(squares, *self._squares_of(tiles), self.corrections))

    def _squares_of(self, tiles: Tiles) -> tuple[_Indices, _Indices]:
        rows, columns = np.indices((SQUARES_PER_TILE,) * 2)
        rows, columns = _on_slide(tiles[:, None, None], rows, columns, self.grid, SQUARES_PER_TILE)
        return rows.ravel(), columns.ravel()


def cut_tallies(
    marks: Marks, tiles: Tiles, rows: _Indices, columns: _Indices
) -> NDArray[np.float32]:
    """Measure only what lies inside the bed, in the squares at these places in these tiles."""
    found = points.by_square(marks.all_points)[tiles, rows, columns]
    rows, columns = _on_slide(tiles, rows, columns, marks.grid, SQUARES_PER_TILE)
    found = corrected_points(found, rows, columns, marks.corrections)
    in_bed = point_shares(marks.area, rows, columns)
    index, ys, xs = doubtful = np.nonzero((in_bed < 1) & (points.nucleus_of(found) > 0))
    ys, xs = rows[index] * POINTS_PER_SQUARE + ys, columns[index] * POINTS_PER_SQUARE + xs
    inside = shapely.contains_xy(marks.area, _places(found[doubtful], ys, xs))
    found[doubtful] = np.where(inside, found[doubtful], points.unmarked(found[doubtful]))
    return points.tally(found, in_bed)


def _on_slide(
    tiles: Tiles, rows: _Indices, columns: _Indices, grid: TileGrid, per_tile: int = POINTS_PER_TILE
) -> tuple[_Indices, _Indices]:
    """From places in their tiles."""
    tile_rows, tile_columns = np.divmod(tiles, grid.columns)
    return tile_rows * per_tile + rows, tile_columns * per_tile + columns


def _by_tile(squares: NDArray[Any]) -> NDArray[Any]:
    """From the points of whole tiles, square by square."""
    shape = -1, SQUARES_PER_TILE, SQUARES_PER_TILE, *squares.shape[1:]
    return squares.reshape(shape).swapaxes(2, 3).reshape(-1, POINTS_PER_TILE, POINTS_PER_TILE)


def _places(found: Points, rows: _Indices, columns: _Indices) -> NDArray[np.float64]:
    return points.positions_um(found, rows, columns) / TILE_UM
