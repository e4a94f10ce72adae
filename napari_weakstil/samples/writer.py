"""Write a picture as a JPEG pyramid that OpenSlide reads."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import simplejpeg
import tifffile
from PIL import Image

from napari_weakstil.slide.base import Pixels
from napari_weakstil.storage import writing

_TILE_PX = 256
_LEVEL_STEP = 4


def write_slide(path: Path, pixels: Pixels, mpp: float, quality: int = 90) -> Path:
    levels = [Image.fromarray(pixels)]
    while max(levels[-1].size) > _LEVEL_STEP * _TILE_PX:
        levels.append(levels[-1].reduce(_LEVEL_STEP))
    with writing(path) as temporary, tifffile.TiffWriter(temporary) as tiff:
        for index, level in enumerate(levels):
            px_per_cm = 1e4 / (mpp * _LEVEL_STEP**index)
            tiff.write(
                _jpeg_tiles(level, quality),
                shape=(level.height, level.width, 3),
                dtype=np.uint8,
                tile=(_TILE_PX, _TILE_PX),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                resolution=(px_per_cm, px_per_cm),
                resolutionunit="centimeter",
                subfiletype=1 if index else 0,
                metadata=None,
            )
    return path


def _jpeg_tiles(level: Image.Image, quality: int) -> Iterator[bytes]:
    pixels = np.asarray(level)
    for y, x in product(range(0, level.height, _TILE_PX), range(0, level.width, _TILE_PX)):
        tile = pixels[y : y + _TILE_PX, x : x + _TILE_PX]
        padding = [(0, _TILE_PX - tile.shape[0]), (0, _TILE_PX - tile.shape[1]), (0, 0)]
        yield simplejpeg.encode_jpeg(np.pad(tile, padding, "edge"), quality, colorsubsampling="420")
