"""An order of tiles in which every beginning is spread evenly over the bed."""

import numpy as np

from napari_weakstil.features.grid import TileGrid, Tiles

_FIRST_BLOCKS = 36
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def reading_order(tiles: Tiles, grid: TileGrid, block_side: int) -> list[Tiles]:
    """First single tiles, for an early estimate, and then blocks, which are faster to read."""
    order: list[Tiles] = []
    # Through a middle size, or the first large blocks would swing the estimate.
    for side in range(1, min(block_side, 3)):
        first = even_blocks(tiles, grid, side)[:_FIRST_BLOCKS]
        order, tiles = order + first, np.setdiff1d(tiles, np.concatenate([tiles[:0], *first]))
    return order + even_blocks(tiles, grid, block_side)


def even_blocks(tiles: Tiles, grid: TileGrid, block_side: int) -> list[Tiles]:
    """Group tiles into aligned squares, line those up on a Z curve and step by the golden ratio."""
    rows, columns = (place // block_side for place in np.divmod(tiles, grid.columns))
    curve = np.zeros(len(tiles), np.int64)
    for bit in range(max(grid.rows, grid.columns).bit_length()):
        curve |= (columns >> bit & 1) << 2 * bit | (rows >> bit & 1) << 2 * bit + 1
    along = np.argsort(curve, kind="stable")
    blocks = np.split(tiles[along], np.flatnonzero(np.diff(curve[along])) + 1) if len(tiles) else []
    return [blocks[index] for index in np.argsort(np.arange(len(blocks)) * _GOLDEN_RATIO % 1)]
