"""Decode a block of tiles on the GPU, where reading would otherwise starve the network."""

import threading
from contextlib import suppress

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torchvision.io import ImageReadMode, decode_jpeg

from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.jpeg_streams import MAX_JPEG_SIDE_PX, JpegHeader
from napari_weakstil.slide.scanner import ScannerSlide
from napari_weakstil.slide.stored import StoredLevel
from napari_weakstil.slide.tiles import TileReader

_STORED_TILES_PER_STREAM = 32
MAX_GRAY_LEVELS = 3.0


class CudaTileReader(TileReader):
    """Blocks that are not plain, intact JPEG go the CPU's way, and stay on the CPU."""

    block_side = 4
    max_threads = 8

    def __init__(self, slide: Slide, tile_px: int, wanted_px: int, device: torch.device) -> None:
        super().__init__(slide, tile_px, wanted_px)
        self._device = device
        self._is_verified = False
        self._thread = threading.local()
        self._stored = slide.stored_level(self._level) if isinstance(slide, ScannerSlide) else None

    def read(self, corners_px: NDArray[np.intp]) -> tuple[Tensor, NDArray[np.bool_]]:
        if (stored := self._stored) and stored.is_jpeg and self._slide.aspect == 1:
            with suppress(ValueError, OSError, RuntimeError):
                pixels = self._on_own_stream(stored, self._snapped(corners_px))
                if self._is_verified or self._verify(pixels[0], corners_px[:1]):
                    return pixels, np.ones(len(corners_px), bool)
        return super().read(corners_px)

    def _on_own_stream(self, stored: StoredLevel, corners: NDArray[np.intp]) -> Tensor:
        if self._device.type != "cuda":
            return self._decode_block(stored, corners)
        # The decoder writes on a stream of its own, so its output must not be given memory that
        # the network's queued kernels still use. Each stream has its own pool.
        if not hasattr(self._thread, "stream"):
            self._thread.stream = torch.cuda.Stream(self._device)
        with torch.cuda.stream(self._thread.stream):
            pixels = self._decode_block(stored, corners)
        self._thread.stream.synchronize()
        pixels.record_stream(torch.cuda.default_stream(self._device))
        return pixels

    def _verify(self, decoded: Tensor, corner_px: NDArray[np.intp]) -> bool:
        """Decoders differ in how they tell RGB from YCbCr, and wrong colors give wrong scores."""
        expected, _ = super().read(corner_px)
        self._is_verified = bool(
            (decoded.cpu().float() - expected[0]).abs().mean() < MAX_GRAY_LEVELS
        )
        if not self._is_verified:
            self._stored = None
        return self._is_verified

    def _decode_block(self, stored: StoredLevel, corners: NDArray[np.intp]) -> Tensor:
        """Decode each stored tile under the squares once. `corners` are in the level's pixels."""
        first = corners.min(0) // stored.tile_px
        columns, rows = (corners.max(0) + self._side_px - 1) // stored.tile_px + 1 - first
        needed = np.zeros((rows, columns), bool)
        for x, y in corners.tolist():
            ys, xs = stored.spans(x, y, self._side_px, self._side_px)
            needed[
                ys.start - first[1] : ys.stop - first[1], xs.start - first[0] : xs.stop - first[0]
            ] = 1
        if not needed.any():
            raise ValueError("the block lies beyond the level")
        at_rows, at_columns = needed.nonzero()
        tiles = stored.compressed((at_rows + first[1]) * stored.columns + at_columns + first[0])
        decoded = decoded_column(tiles, stored.jpeg_header(tiles[0]), stored.tile_px, self._device)
        if self._shrink > 1:
            decoded = functional.avg_pool2d(decoded.half(), self._shrink).round_().byte()

        step = stored.tile_px // self._shrink
        mosaic = decoded.new_empty(3, rows, step, columns, step)
        places = torch.from_numpy(np.stack([at_rows, at_columns])).to(
            self._device, non_blocking=True
        )
        mosaic[:, places[0], :, places[1]] = decoded.reshape(3, -1, step, step).transpose(0, 1)
        mosaic = mosaic.view(3, rows * step, columns * step)
        origin = first * stored.tile_px
        width, height = (np.array([stored.width_px, stored.height_px]) - origin) // self._shrink
        for beyond_border in (mosaic[:, height:], mosaic[:, :, width:]):
            if beyond_border.numel():
                beyond_border[:] = mosaic.new_tensor(self._slide.background_rgb)[:, None, None]
        side = self._side_px // self._shrink
        offsets = ((corners - origin) // self._shrink).tolist()
        return torch.stack([mosaic[:, y : y + side, x : x + side] for x, y in offsets])


def decoded_column(
    tiles: list[memoryview], header: JpegHeader, tile_px: int, device: torch.device
) -> Tensor:
    """The tiles from top to bottom, as (3, height, width)."""
    if not header.can_join:
        raise ValueError("the tiles cannot be joined")
    count = min(_STORED_TILES_PER_STREAM, MAX_JPEG_SIDE_PX // tile_px)
    streams = [
        _checked(header, tiles[start : start + count]) for start in range(0, len(tiles), count)
    ]
    return torch.cat(decode_jpeg(streams, ImageReadMode.RGB, device), 1)


def _checked(header: JpegHeader, tiles: list[memoryview]) -> Tensor:
    """nvJPEG decodes damage without complaint, so look for its traces: stray markers and zeros."""
    stream = np.frombuffer(header.joined_stream(tiles), np.uint8)
    scan = stream[-sum(len(tile) - len(header.stored) for tile in tiles) :]
    markers = np.count_nonzero(scan[1:][scan[:-1] == 0xFF])
    if markers != len(tiles) or not scan[: len(scan) // 8 * 8].view(np.uint64).all():
        raise ValueError("a tile may be damaged")
    return torch.from_numpy(stream)
