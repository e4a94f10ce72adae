"""A starting bed from the model's tumor cells. It is a draft for the reader, not a result."""

import numpy as np
import shapely
from scipy import ndimage
from shapely.affinity import scale

from napari_weakstil.bed.geometry import Area, contour_area, polygons_of, repaired
from napari_weakstil.errors import BedError, ModelError
from napari_weakstil.scoring.score import SlideScore

# In squares of 32 µm.
_SMOOTHING = 2.0
_BRIDGED_GAP = 16.0
_MIN_AREA = 20.0
_OUTLINE_TOLERANCE = 0.7

# Low enough for the single cells of lobular carcinoma.
_MIN_TUMOR_CELLS_PER_MM2 = 300


def suggest_regions(score: SlideScore) -> tuple[Area, ...]:
    """Where tumor cells gather, joined across what lies between them. `score` is of all tissue."""
    tile_map, grid = score.tile_map, score.tile_map.grid
    if tile_map.tumor_cells is None:
        raise ModelError("This model finds no tumor cells. Use the bundled one to suggest a bed.")
    if not tile_map:
        raise BedError(f"No bed can be suggested. {score.reason}")
    counts = np.nan_to_num(grid.paint(tile_map.tiles, tile_map.tumor_cells))
    per_mm2 = ndimage.gaussian_filter(counts, _SMOOTHING) / grid.squares_mm2(1)
    nests = contour_area(per_mm2, _MIN_TUMOR_CELLS_PER_MM2).simplify(_OUTLINE_TOLERANCE / 2)
    joined = nests.buffer(_BRIDGED_GAP / 2).buffer(-_BRIDGED_GAP / 2)
    filled = [
        shapely.Polygon(part.exterior) for part in polygons_of(joined) if part.area > _MIN_AREA
    ]
    if not filled:
        raise BedError("The model finds no tumor on this slide. Draw the bed by hand.")
    outline = shapely.union_all(filled).simplify(_OUTLINE_TOLERANCE)
    return tuple(polygons_of(repaired(scale(outline, *grid.square_size_px, origin=(0, 0)))))
