"""The one formula: sTIL% = 100 · Σ c·w·s / Σ c·w, over the cells of the scored tiles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_weakstil.model.spec import CELLS_PER_TILE
from napari_weakstil.scoring.grid import TileGrid, Tiles

Cells = NDArray[np.float32]
"""(tiles, 8, 8)"""

EDGE_GLASS_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class TileMap:
    """The scored tiles of a bed: those with tissue in it. Arrays have one row a tile."""

    grid: TileGrid
    tiles: Tiles
    counted: Cells
    """c: the share of a cell that is tissue inside the bed and outside every exclusion.

    It is less than that where an exclusion cuts the cell.
    """
    weight: Cells
    """w"""
    score: Cells
    """s, from 0 to 1."""
    glass_share: NDArray[np.float32]
    """Of the whole tile, from its own pixels. Fat and unscanned area count as glass."""
    weight_is_stroma: bool
    lymphocytes: NDArray[np.float64] | None = None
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
        weighted = _tile_means(self.counted, self.weight, self.score)
        return 100 * weighted / np.maximum(self.tile_weight, np.finfo(float).tiny)

    @property
    def is_edge(self) -> NDArray[np.bool_]:
        return self.glass_share > EDGE_GLASS_SHARE

    def stil_percent(self, keep: NDArray[np.bool_] | slice = slice(None)) -> float | None:
        """Over the tiles in `keep`; None if they have no weight."""
        weights = self.tile_weight[keep]
        return (
            float(np.average(self.tile_percent[keep], weights=weights)) if weights.any() else None
        )

    def area_mm2(self, tile_shares: NDArray[np.float64]) -> float:
        return self.grid.area_mm2(float(tile_shares.sum() * self.grid.tile_size_px.prod()))


def _tile_means(*factors: Cells) -> NDArray[np.float64]:
    sums: NDArray[np.float32] = np.einsum(",".join(["nij"] * len(factors)) + "->n", *factors)
    return sums.astype(np.float64) / CELLS_PER_TILE**2
