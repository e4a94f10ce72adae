"""Tell fluorescence from brightfield, from a few small samples."""

from collections.abc import Callable
from contextlib import suppress
from itertools import product

import numpy as np
from numpy.typing import NDArray

from napari_weakstil.errors import UnreadableRegionError

_SAMPLES_A_SIDE = 3
_SAMPLE_PX, _SHRINK = 128, 4
# In 8-bit gray levels. Under the first is padding; in brightfield much is over the second.
_BLACK, _LIT = 3, 70
_MIN_LIT_SHARE = 0.05


def is_dark_field(
    read_shrunk: Callable[[int, int, int, int, int], NDArray[np.uint8]], size_px: tuple[int, int]
) -> bool:
    """Both are of the slide's coarsest level."""
    sizes = np.array(size_px)
    sample = np.minimum(sizes, _SAMPLE_PX) // _SHRINK * _SHRINK
    corners = np.linspace(0, sizes - sample, 2 * _SAMPLES_A_SIDE + 1, dtype=int)[1::2]
    lit = not_black = 0
    (width, height), (xs, ys) = sample.tolist(), (corners // _SHRINK * _SHRINK).T.tolist()
    for x, y in product(xs, ys) if width and height else ():
        with suppress(UnreadableRegionError):
            pixels = read_shrunk(x, y, width, height, _SHRINK)
            lit += int((pixels.min(-1) > _LIT).sum())
            not_black += int((pixels.max(-1) > _BLACK).sum())
    return lit < _MIN_LIT_SHARE * not_black
