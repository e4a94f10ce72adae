"""Tell fluorescence from brightfield, from a few small samples."""

from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING

import numpy as np

from napari_weakstil.errors import UnreadableRegionError

if TYPE_CHECKING:
    from napari_weakstil.slide.base import Slide

_SAMPLES_A_SIDE = 3
_SAMPLE_PX, _SHRINK = 128, 4
# In 8-bit gray levels. Under the first is padding; in brightfield much is over the second.
_BLACK, _LIT = 3, 70
_MIN_LIT_SHARE = 0.05


def is_dark_field(slide: "Slide") -> bool:
    level = slide.levels[-1]
    sizes = np.array([level.width_px, level.height_px])
    sample = np.minimum(sizes, _SAMPLE_PX) // _SHRINK * _SHRINK
    corners = np.linspace(0, sizes - sample, 2 * _SAMPLES_A_SIDE + 1, dtype=int)[1::2]
    lit = not_black = 0
    (width, height), (xs, ys) = sample.tolist(), (corners // _SHRINK * _SHRINK).T.tolist()
    for x, y in product(xs, ys) if width and height else ():
        with suppress(UnreadableRegionError):
            pixels = slide.read_shrunk(len(slide.levels) - 1, x, y, width, height, _SHRINK)
            lit += int((pixels.min(-1) > _LIT).sum())
            not_black += int((pixels.max(-1) > _BLACK).sum())
    return lit < _MIN_LIT_SHARE * not_black
