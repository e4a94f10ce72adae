"""Heatmaps as pictures of the slide's 32 µm squares, on one fixed scale from 0 to 100%."""

from enum import StrEnum

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from numpy.typing import NDArray

from napari_weakstil.scoring.tile_map import MIN_SHOWN_STROMA_SHARE, TileMap

COLORMAP = ListedColormap(colormaps["viridis"](np.linspace(0.25, 1, 256)))
"""Viridis, which is safe for color-blind readers, without the purple end that looks like H&E."""
LITTLE_STROMA = -1.0
"""Stands for a score that rests on too little stroma or tissue to be shown as a color."""
LITTLE_STROMA_RGB = (0.62, 0.62, 0.62)
LEFT_OUT_RGB = (0.9, 0.25, 0.05)

_MIN_SHOWN_SHARE = 0.25
# Only `LITTLE_STROMA` may be at or under the scale's lower end.
_LOWEST_PERCENT = 0.01


class HeatmapKind(StrEnum):
    TILES = "Tile sTIL%"
    SQUARES = "Square sTIL% (32 µm)"
    STROMA = "Stroma share"


def heatmap(
    tile_map: TileMap, kind: HeatmapKind = HeatmapKind.TILES, as_in_paper: bool = False
) -> NDArray[np.float32]:
    """A picture of the whole slide."""
    return tile_map.grid.paint(tile_map.tiles, square_percents(tile_map, kind, as_in_paper))


def square_percents(
    tile_map: TileMap, kind: HeatmapKind, as_in_paper: bool, rows: slice = slice(None)
) -> NDArray[np.float32]:
    """Percentages on the squares that count, and NaN on glass and outside the bed.

    `as_in_paper` colors whole tiles, however little tissue or stroma they have. A model that
    does not measure stroma has no map of it.
    """
    percent: NDArray[np.floating]
    has_score: NDArray[np.bool_] | bool = True
    if kind is HeatmapKind.TILES:
        percent = tile_map.tile_percent[rows, None, None]
        has_score = tile_map.is_telling[rows, None, None]
    elif kind is HeatmapKind.SQUARES:
        percent = 100 * tile_map.score[rows]
        has_score = not tile_map.weight_is_stroma or tile_map.weight[rows] >= MIN_SHOWN_STROMA_SHARE
    else:
        percent = tile_map.weight[rows] * (100 if tile_map.weight_is_stroma else np.nan)
    percent = np.where(has_score | as_in_paper, np.maximum(percent, _LOWEST_PERCENT), LITTLE_STROMA)
    min_share = 0 if as_in_paper and kind is HeatmapKind.TILES else _MIN_SHOWN_SHARE
    return np.where(tile_map.counted[rows] >= min_share, percent, np.nan).astype(np.float32)
