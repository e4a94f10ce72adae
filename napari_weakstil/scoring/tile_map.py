"""The squares of the scored tiles, each with the c, w and s of the formula."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_weakstil.features.grid import TileGrid, Tiles
from napari_weakstil.model.spec import SQUARES_PER_TILE
from napari_weakstil.scoring.formula import stil_share

Squares = NDArray[np.float32]
"""(tiles, 8, 8)"""

EDGE_GLASS_SHARE = 0.25
MIN_SHOWN_STROMA_SHARE = 0.1
"""A tile or square with less is not shown with a score."""

_MIN_TELLING_TISSUE_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class TileMap:
    """The scored tiles of a bed: those with readable tissue. Arrays have one row a tile."""

    grid: TileGrid
    tiles: Tiles
    counted: Squares
    """c: the share of a square that is readable tissue in the bed, after exclusions."""
    weight: Squares
    """w"""
    score: Squares
    """s, from 0 to 1."""
    glass_share: NDArray[np.float32]
    """Of the whole tile, from its own pixels. Fat and unscanned area count as glass."""
    weight_is_stroma: bool
    tumor_cells: Squares | None = None
    """Inside the bed, where the encoder counts them."""

    def __len__(self) -> int:
        return len(self.tiles)

    @cached_property
    def tile_tissue(self) -> NDArray[np.float64]:
        """Σ c, as a share of a tile."""
        return _tile_means(self.counted)

    @cached_property
    def tile_weight(self) -> NDArray[np.float64]:
        """Σ c·w, as a share of a tile."""
        return _tile_means(self.counted, self.weight)

    @cached_property
    def tile_percent(self) -> NDArray[np.float64]:
        """The formula within each tile."""
        squares = (
            each.reshape(-1, SQUARES_PER_TILE**2).T
            for each in (self.counted, self.weight, self.score)
        )
        return 100 * stil_share(*squares).astype(np.float64)

    @property
    def is_edge(self) -> NDArray[np.bool_]:
        return self.glass_share > EDGE_GLASS_SHARE

    @cached_property
    def is_solid(self) -> NDArray[np.bool_]:
        """Its tissue has too little stroma for a score, as far as the model knows."""
        return (
            self.tile_weight < MIN_SHOWN_STROMA_SHARE * self.tile_tissue
        ) & self.weight_is_stroma

    @cached_property
    def is_telling(self) -> NDArray[np.bool_]:
        """Neither solid nor a sliver, whose score is extreme and rests on next to nothing."""
        enough = min(_MIN_TELLING_TISSUE_SHARE, self.tile_tissue.max(initial=0) / 2)
        return (self.tile_tissue >= enough) & ~self.is_solid & (self.tile_weight > 0)

    def stil_percent(self, keep: NDArray[np.bool_] | slice = slice(None)) -> float | None:
        """Over the tiles in `keep`; None if they have no weight."""
        weights = self.tile_weight[keep]
        return float(stil_share(1, weights, self.tile_percent[keep])) if weights.any() else None


def _tile_means(*factors: Squares) -> NDArray[np.float64]:
    sums: NDArray[np.float32] = np.einsum(",".join(["nij"] * len(factors)) + "->n", *factors)
    return sums.astype(np.float64) / SQUARES_PER_TILE**2
