"""Lines that cannot be edited, such as a suggestion's, as a Vectors layer."""

from collections.abc import Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_weakstil.bed.formats.qupath import CORRECTION_RGB
from napari_weakstil.bed.geometry import Area, polygons_of
from napari_weakstil.viewer.state import State

EDGE_TILES, SUGGESTED, CORRECTIONS, SIMILAR = (
    "Edge tiles",
    "Suggested bed",
    "Corrections",
    "Similar",
)
OUTLINE_RGB = {
    EDGE_TILES: (255, 45, 149),
    SUGGESTED: (255, 225, 0),
    CORRECTIONS: CORRECTION_RGB,
    SIMILAR: (255, 225, 0),
}


def outline_sources(state: State) -> dict[str, object]:
    """By layer: what it is drawn from, which changes only when the lines do."""
    is_shown = state.view.shows_heatmap and state.document and not state.is_hidden
    return {
        EDGE_TILES: state.tile_map if state.view.shows_edge_tiles and is_shown else None,
        SUGGESTED: state.shown_suggestion or None,
        CORRECTIONS: (state.document.bed.corrections or None)
        if state.document and is_shown
        else None,
        SIMILAR: (state.shown_proposal.regions or None)
        if state.shown_proposal and is_shown
        else None,
    }


def outline_vectors(name: str, state: State) -> NDArray[np.float64]:
    areas: Sequence[Area] = ()
    if name == EDGE_TILES and (tile_map := state.tile_map):
        areas = tile_map.grid.boxes(tile_map.tiles[tile_map.is_edge])
    elif name == SUGGESTED:
        areas = state.shown_suggestion
    elif name == CORRECTIONS and state.document:
        areas = [each.area for each in state.document.bed.corrections]
    elif name == SIMILAR and state.shown_proposal:
        areas = state.shown_proposal.regions or ()
    rings = shapely.get_rings([part for area in areas for part in polygons_of(area)] or None)
    points, ring_of = shapely.get_coordinates(rings, return_index=True)
    vectors = np.stack([points[:-1], np.diff(points, axis=0)], 1)
    return vectors[ring_of[1:] == ring_of[:-1], :, ::-1]
