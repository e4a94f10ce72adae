"""A starting bed from the model's tumor map. It is a draft for the reader, not a result."""

import numpy as np
import shapely
from scipy import ndimage
from shapely.affinity import scale

from napari_weakstil.bed.geometry import Area, contour_area, polygons_of, repaired
from napari_weakstil.errors import BedError, ModelError
from napari_weakstil.scoring.tile_map import TileMap

# In cells of 32 µm.
_SMOOTHING = 3.0
_BRIDGED_GAP = 16.0
_MIN_AREA = 60.0
_OUTLINE_TOLERANCE = 0.7

_MIN_TUMOR_SHARE = 0.2
_SURE_TUMOR_STROMA_SHARE = 0.4


def suggest_regions(tile_map: TileMap) -> tuple[Area, ...]:
    """Where nests are dense, joined across the stroma between them. `tile_map` is of all tissue."""
    if not tile_map.weight_is_stroma:
        raise ModelError("This model has no tumor map. Use the bundled one to suggest a bed.")
    grid = tile_map.grid
    tumor = tile_map.counted * (tile_map.weight < _SURE_TUMOR_STROMA_SHARE)
    density = ndimage.gaussian_filter(np.nan_to_num(grid.paint(tile_map.tiles, tumor)), _SMOOTHING)
    nests = contour_area(density, _MIN_TUMOR_SHARE).simplify(_OUTLINE_TOLERANCE / 2)
    joined = nests.buffer(_BRIDGED_GAP / 2).buffer(-_BRIDGED_GAP / 2)
    filled = [
        shapely.Polygon(part.exterior) for part in polygons_of(joined) if part.area > _MIN_AREA
    ]
    if not filled:
        raise BedError("The model finds no tumor on this slide. Draw the bed by hand.")
    outline = shapely.union_all(filled).simplify(_OUTLINE_TOLERANCE)
    return tuple(polygons_of(repaired(scale(outline, *grid.cell_size_px, origin=(0, 0)))))
