"""Read square tiles of one physical size, near the resolution that an encoder wants."""

from contextlib import suppress
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from napari_weakstil.errors import UnreadableRegionError
from napari_weakstil.slide.base import DecodedTiles, Slide


class TileReader:
    """Takes the coarsest level that has the detail, and halves it while detail is to spare.

    What is left of the scaling, less than a factor of two, is the encoder's job.
    With `exact`, all pixels come through `Slide.read`: the reference for the faster ways.
    """

    block_side = 3
    """Tiles are read in aligned squares of this many a side, as neighbors share stored tiles."""
    max_threads = 16

    def __init__(self, slide: Slide, tile_px: int, wanted_px: int, exact: bool = False) -> None:
        """`tile_px` is the width. Where pixels are not square, tiles are resized to be."""
        height_px = round(tile_px / slide.aspect)
        self._slide = slide
        self._level, self._shrink = slide.source_for(min(tile_px, height_px) / wanted_px)
        self._downsample = slide.levels[self._level].downsample
        self._side_px, self._height_px = self._snapped(np.array([tile_px, height_px])).tolist()
        self._read = partial(Slide.read_shrunk, slide) if exact else slide.read_shrunk

    def read(self, corners_px: NDArray[np.intp]) -> tuple[Tensor, NDArray[np.bool_]]:
        """Return uint8 (tiles, 3, n, n) pixels and which tiles were readable. Any thread.

        `corners_px` has one level-0 x, y a row.
        """
        side = self._side_px // self._shrink
        pixels = np.zeros((len(corners_px), side, side, 3), np.uint8)
        readable = np.zeros(len(corners_px), bool)
        decoded: DecodedTiles = {}
        for index, (x, y) in enumerate(self._snapped(corners_px).tolist()):
            with suppress(UnreadableRegionError):
                tile = self._read(
                    self._level, x, y, self._side_px, self._height_px, self._shrink, decoded
                )
                if len(tile) != side:
                    tile = np.asarray(Image.fromarray(tile).resize((side, side)))
                pixels[index] = tile
                readable[index] = True
        return torch.from_numpy(pixels).permute(0, 3, 1, 2), readable

    def _snapped(self, level0_px: NDArray[np.intp]) -> NDArray[np.intp]:
        """To whole pixels after shrinking: a sub-pixel shift would blur each tile differently."""
        shrunk: NDArray[np.intp] = np.rint(level0_px / self._downsample / self._shrink).astype(
            np.intp
        )
        return shrunk * self._shrink
