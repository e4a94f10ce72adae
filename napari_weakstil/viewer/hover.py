"""The words for what lies under the mouse."""

import numpy as np
import shapely

from napari_weakstil.model.embedding import Flaw
from napari_weakstil.model.spec import SQUARES_PER_TILE
from napari_weakstil.scoring.heatmap import HeatmapKind, square_percents
from napari_weakstil.scoring.tile_map import TileMap
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.tools import Place


def words_at(state: State, place: Place) -> str:
    if not state.document or not state.view.shows_heatmap:
        return ""
    bed, point = state.document.bed, shapely.Point(place)
    for exclusion in bed.exclusions:
        if exclusion.area.contains(point):
            return f"Excluded: {exclusion.name}"
    tile_map = state.tile_map
    if tile_map is None or not shapely.box(0, 0, *state.document.slide.size_px).contains(point):
        return ""
    column, row = (place // tile_map.grid.square_size_px).astype(int).tolist()
    tile, square = (
        tile_map.grid.tile_of_square(row, column),
        (row % SQUARES_PER_TILE, column % SQUARES_PER_TILE),
    )
    if left_out := state.left_out:
        for index in np.flatnonzero(left_out.tiles == tile):
            if left_out.share[index][square]:
                return f"Left out: {Flaw(int(left_out.flaws[index][square])).words}"
    words = _tile_words(state, tile_map, tile, square)
    painted = [each.words for each in bed.corrections if each.area.contains(point)]
    return f"{words} · corrected: {painted[-1]}" if words and painted else words


def _tile_words(state: State, tile_map: TileMap, tile: int, square: tuple[int, int]) -> str:
    for index in np.flatnonzero(tile_map.tiles == tile):
        kind = state.view.heatmap_kind
        value = square_percents(tile_map, kind, state.paper_method, slice(index, index + 1))[0][
            square
        ]
        if np.isnan(value):
            break
        text = f"{kind}: {'too little stroma or tissue' if value < 0 else f'{value:.0f}%'}"
        if kind is HeatmapKind.TILES and tile_map.weight_is_stroma:
            text += f" · stroma {tile_map.tile_weight[index] / tile_map.tile_tissue[index]:.0%}"
        return text + (" · edge tile" if tile_map.is_edge[index] else "")
    return ""
