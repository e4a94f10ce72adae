"""What the paper's plain mean and the score would be with more or less solid tumor in the bed."""

import numpy as np

from napari_weakstil.scoring.formula import stil_share
from napari_weakstil.scoring.tile_map import TileMap


def solid_share(tile_map: TileMap) -> float:
    return float(tile_map.is_solid.mean())


def diluted_percents(tile_map: TileMap, share: float) -> tuple[float, float]:
    """The plain mean and the score, if `share` of the tiles were solid tumor.

    The bed's own solid tiles stand for more or fewer. With none, those added have no stroma.
    """
    is_solid = tile_map.is_solid
    solid_tiles = int(is_solid.sum())
    other_tiles = len(is_solid) - solid_tiles
    counts = np.where(is_solid, share / max(solid_tiles, 1), (1 - share) / max(other_tiles, 1))
    percents = tile_map.tile_percent
    return float(counts @ percents), float(stil_share(counts, tile_map.tile_weight, percents))
