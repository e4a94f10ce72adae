"""Read any area at any coarser scale, in bounded memory."""

import math
from contextlib import suppress
from itertools import product

import numpy as np
from PIL import Image

from napari_weakstil.errors import UnreadableRegionError
from napari_weakstil.slide.base import Pixels, Slide

_PIECE_PX = 2048
_SALVAGE_PX = 128


def read_scaled(
    slide: Slide, downsample: float, x: int, y: int, width: int, height: int, stretch: float = 1
) -> Pixels:
    """Return pixels of the slide shrunk by `downsample`; the box is in the shrunk image.

    Rows are shrunk `stretch` times as much. This is for looking, so damaged parts come back as
    background.
    """
    level, shrink = slide.source_for(downsample * min(stretch, 1))
    ratio = downsample / slide.levels[level].downsample / shrink
    step = max(1, round(_PIECE_PX / shrink / ratio))
    scaled = np.empty((height, width, 3), np.uint8)
    for top, left in product(range(0, height, step), range(0, width, step)):
        piece = scaled[top : top + step, left : left + step]
        rows, columns = piece.shape[:2]
        x0, y0 = (x + left) * ratio, (y + top) * ratio * stretch
        dx, dy = x0 % 1, y0 % 1
        box = dx, dy, dx + columns * ratio, dy + rows * ratio * stretch
        source = _salvage(
            slide, level, shrink, int(x0), int(y0), math.ceil(box[2]), math.ceil(box[3])
        )
        piece[:] = np.asarray(
            Image.fromarray(source).resize((columns, rows), Image.Resampling.BOX, box)
        )
    return scaled


def _salvage(
    slide: Slide, level: int, shrink: int, x: int, y: int, width: int, height: int
) -> Pixels:
    def read(left: int, top: int, columns: int, rows: int) -> Pixels:
        corner_x, corner_y = (x + left) * shrink, (y + top) * shrink
        return slide.read_shrunk(level, corner_x, corner_y, columns * shrink, rows * shrink, shrink)

    with suppress(UnreadableRegionError):
        return read(0, 0, width, height)
    pixels = np.full((height, width, 3), slide.background_rgb, np.uint8)
    for top, left in product(range(0, height, _SALVAGE_PX), range(0, width, _SALVAGE_PX)):
        part = pixels[top : top + _SALVAGE_PX, left : left + _SALVAGE_PX]
        with suppress(UnreadableRegionError):
            part[:] = read(left, top, part.shape[1], part.shape[0])
    return pixels
