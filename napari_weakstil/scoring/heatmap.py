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
"""Stands for a score that rests on too little stroma to be shown as a color."""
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
    """Percentages on the squares that count, and NaN on glass and outside the bed.

    `as_in_paper` colors whole tiles, however little tissue or stroma they have. A model that
    does not measure stroma has no map of it.
    """
    percent: NDArray[np.floating]
    stroma_share: NDArray[np.floating]
    if kind is HeatmapKind.TILES:
        percent = tile_map.tile_percent[:, None, None]
        stroma_share = (tile_map.tile_weight / tile_map.tile_tissue)[:, None, None]
    else:
        percent = 100 * (tile_map.score if kind is HeatmapKind.SQUARES else tile_map.weight)
        stroma_share = tile_map.weight
    percent = np.maximum(percent, _LOWEST_PERCENT)
    if not tile_map.weight_is_stroma and kind is HeatmapKind.STROMA:
        percent = np.full_like(percent, np.nan)
    elif tile_map.weight_is_stroma and not as_in_paper and kind is not HeatmapKind.STROMA:
        percent = np.where(stroma_share < MIN_SHOWN_STROMA_SHARE, LITTLE_STROMA, percent)
    min_share = 0 if as_in_paper and kind is HeatmapKind.TILES else _MIN_SHOWN_SHARE
    shown = np.where(tile_map.counted >= min_share, percent, np.nan)
    return tile_map.grid.paint(tile_map.tiles, shown.astype(np.float32))
