"""The scale of each level. Sizes tell it, unless a writer has padded them to whole tiles."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from napari_weakstil.slide.base import Level

_ROUNDING_PX = 2


@dataclass(frozen=True)
class StoredSize:
    width_px: int
    height_px: int
    tile_px: int
    spacing: float | None = None
    """As the file states it, in any unit. Writers often get it wrong, so it must fit the sizes."""


def trusted_levels(sizes: Sequence[StoredSize]) -> dict[int, Level]:
    """By index in `sizes`, whose first is the finest. A level of unknown scale is left out."""
    finest, levels = sizes[0], {}
    for index, size in enumerate(sizes):
        by_size = (finest.width_px / size.width_px + finest.height_px / size.height_px) / 2
        stated = size.spacing / finest.spacing if size.spacing and finest.spacing else None
        is_tiles = not (size.width_px % size.tile_px or size.height_px % size.tile_px)
        padded = [
            each
            for each in (stated, *(2.0**n for n in range(1, 13)))
            if each and is_tiles and _fits(finest, size, each, size.tile_px)
        ]
        if padded[:1] == [stated] and stated and not _fits(finest, size, stated):
            levels[index] = _unpadded(finest, size, stated)
        elif _fits(finest, size, by_size) or not is_tiles:
            levels[index] = Level(size.width_px, size.height_px, by_size)
        elif len(padded) == 1:
            levels[index] = _unpadded(finest, size, padded[0])
    return levels


def _fits(finest: StoredSize, size: StoredSize, downsample: float, padding_px: int = 0) -> bool:
    """The finest level may be padded too."""
    sides = (finest.width_px, size.width_px), (finest.height_px, size.height_px)
    return all(
        -_ROUNDING_PX - padding_px / downsample
        <= side - whole / downsample
        < max(padding_px, _ROUNDING_PX)
        for whole, side in sides
    )


def _unpadded(finest: StoredSize, size: StoredSize, downsample: float) -> Level:
    return Level(
        min(size.width_px, math.ceil(finest.width_px / downsample)),
        min(size.height_px, math.ceil(finest.height_px / downsample)),
        downsample,
    )
