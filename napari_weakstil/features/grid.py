"""The tile grid. It is anchored to the slide's corner, so editing a bed never moves a tile."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_weakstil.errors import PixelSizeError
from napari_weakstil.model.spec import SQUARES_PER_TILE, TILE_UM
from napari_weakstil.slide.base import Slide

Tiles = NDArray[np.intp]
"""Row-major tile numbers."""

MAX_SLIDE_AREA_MM2 = 15_000


@dataclass(frozen=True)
class TileGrid:
    width_px: int
    height_px: int
    mpp: float
    aspect: float = 1.0

    @classmethod
    def of(cls, slide: Slide) -> "TileGrid":
        grid = cls(*slide.size_px, slide.mpp, slide.aspect)
        if grid.area_mm2(grid.width_px * grid.height_px) > MAX_SLIDE_AREA_MM2:
            raise PixelSizeError(
                f"At {grid.mpp:g} µm/px, {slide.path.name} is larger than "
                f"{MAX_SLIDE_AREA_MM2:,} mm². Check its pixel size (--mpp)."
            )
        return grid

    @property
    def tile_px(self) -> int:
        return round(TILE_UM / self.mpp)

    @property
    def tile_height_px(self) -> int:
        """`tile_px` is the width. They differ only where pixels are not square."""
        return round(self.tile_px / self.aspect)

    @property
    def tile_size_px(self) -> NDArray[np.intp]:
        return np.array([self.tile_px, self.tile_height_px])

    @property
    def square_size_px(self) -> NDArray[np.float64]:
        return self.tile_size_px / SQUARES_PER_TILE

    @property
    def rows(self) -> int:
        return -(-self.height_px // self.tile_height_px)

    @property
    def columns(self) -> int:
        return -(-self.width_px // self.tile_px)

    def area_mm2(self, area_px: float) -> float:
        return area_px * (self.mpp / 1000) ** 2 * self.aspect

    def squares_mm2(self, squares: float) -> float:
        return self.area_mm2(float(squares * self.square_size_px.prod()))

    def corners_px(self, tiles: Tiles) -> NDArray[np.intp]:
        """One level-0 x, y a tile."""
        rows, columns = np.divmod(tiles, self.columns)
        return np.stack([columns, rows], -1) * self.tile_size_px

    def boxes(self, tiles: Tiles) -> list[shapely.Polygon]:
        corners = self.corners_px(tiles)
        return list(shapely.box(*corners.T, *(corners + self.tile_size_px).T))

    def tiles_in(self, box_px: Sequence[float]) -> Tiles:
        """All that left, top, right, bottom touches."""
        first, last = (np.reshape(box_px, (2, 2)) // self.tile_size_px).astype(int)
        (left, top), (right, bottom) = (
            first.clip(0),
            np.minimum(last + 1, (self.columns, self.rows)),
        )
        return np.add.outer(np.arange(top, bottom) * self.columns, np.arange(left, right)).ravel()

    def tile_of_square(self, row: int, column: int) -> int:
        return row // SQUARES_PER_TILE * self.columns + column // SQUARES_PER_TILE

    def paint(self, tiles: Tiles, square_values: NDArray[np.float32]) -> NDArray[np.float32]:
        """Lay (tiles, 8, 8) values out as one picture of the slide's squares, NaN elsewhere."""
        side = SQUARES_PER_TILE
        picture = np.full((self.rows, side, self.columns, side), np.nan, np.float32)
        rows, columns = np.divmod(tiles, self.columns)
        picture[rows, :, columns] = square_values
        return picture.reshape(self.rows * side, self.columns * side)
