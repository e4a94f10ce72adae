"""Direct access to the compressed tiles of a TIFF level, which decode faster at reduced scale."""

import math
from collections import defaultdict
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import simplejpeg
import tifffile
from numpy.typing import NDArray
from PIL import Image

from napari_weakstil.slide.base import DecodedTiles, Level, Pixels
from napari_weakstil.slide.jpeg2000 import decode_reduced
from napari_weakstil.slide.jpeg_streams import JpegHeader

_JPEG, _JPEG2000_YCBCR, _JPEG2000_RGB = 7, 33003, 33005
_RGB, _YCBCR = 2, 6
_MAX_SKIPPED_BYTES = 4096


class StoredLevel:
    """Methods raise ValueError or OSError on any oddity; OpenSlide then has the last word."""

    def __init__(self, path: Path, page: tifffile.TiffPage) -> None:
        self._path = path
        self.width_px, self.height_px = page.imagewidth, page.imagelength
        self.tile_px = page.tilewidth
        self.columns = -(-self.width_px // self.tile_px)
        self.is_jpeg = page.compression == _JPEG
        self._is_rgb = (
            page.photometric == _RGB if self.is_jpeg else page.compression == _JPEG2000_RGB
        )
        self._tables = page.jpegtables or b""
        self._offsets = np.array(page.dataoffsets, np.int64)
        self._lengths = np.array(page.databytecounts, np.int64)
        self._header: JpegHeader | None = None

    def spans(self, x: int, y: int, width: int, height: int) -> tuple[range, range]:
        """The rows and columns of the stored tiles under a box."""
        right, bottom = min(x + width, self.width_px), min(y + height, self.height_px)
        return (
            range(y // self.tile_px, -(-bottom // self.tile_px)),
            range(x // self.tile_px, -(-right // self.tile_px)),
        )

    def compressed(self, indices: NDArray[np.intp]) -> list[memoryview]:
        """Read tiles by row-major index. Neighbors in the file cost one read between them."""
        starts, lengths = self._offsets[indices], self._lengths[indices]
        ends = starts + lengths
        gaps = starts[1:] - ends[:-1]
        breaks = np.flatnonzero((gaps < 0) | (gaps > _MAX_SKIPPED_BYTES)) + 1
        places = list(zip(starts.tolist(), ends.tolist(), strict=True))
        tiles: list[memoryview] = []
        with self._path.open("rb", buffering=0) as file:
            for first, stop in zip([0, *breaks], [*breaks, len(places)], strict=True):
                base = file.seek(places[first][0])
                data = memoryview(file.read(places[stop - 1][1] - base))
                tiles += [data[start - base : end - base] for start, end in places[first:stop]]
        return tiles

    def jpeg_header(self, tile: memoryview) -> JpegHeader:
        header = self._header
        if header is None or not header.starts(tile):
            header = self._header = JpegHeader.parse(tile, self._tables, self._is_rgb)
        return header

    def read(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        shrink: int,
        background_rgb: tuple[int, ...],
        decoded: DecodedTiles,
    ) -> Pixels:
        """As `Slide.read_shrunk`."""
        rows, columns = self.spans(x, y, width, height)
        step = self.tile_px // shrink
        left, top = x % self.tile_px // shrink, y % self.tile_px // shrink
        right, bottom = left + width // shrink, top + height // shrink
        mosaic = np.empty((bottom + step, right + step, 3), np.uint8)
        if rows and columns:
            indices = np.add.outer(np.array(rows) * self.columns, columns).ravel().tolist()
            if missing := [index for index in indices if index not in decoded]:
                for index, tile in zip(missing, self.compressed(np.array(missing)), strict=True):
                    decoded[index] = self._decode(tile, shrink)
            places = product(range(len(rows)), range(len(columns)))
            for (row, column), index in zip(places, indices, strict=True):
                mosaic[row * step :, column * step :][:step, :step] = decoded[index]
        area = mosaic[top:bottom, left:right]
        # Tiles at the border are padded with whatever the writer had at hand.
        area[max(0, (self.height_px - y) // shrink) :] = background_rgb
        area[:, max(0, (self.width_px - x) // shrink) :] = background_rgb
        return area

    def _decode(self, tile: memoryview, shrink: int) -> Pixels:
        if self.is_jpeg:
            side = self.tile_px // shrink
            stream = self.jpeg_header(tile).stream(tile)
            pixels: Pixels = simplejpeg.decode_jpeg(stream, min_height=side, min_width=side)
            return pixels
        pixels = decode_reduced(tile, shrink)
        if pixels.shape[2:] != (3,) or pixels.dtype != np.uint8:
            raise ValueError("the tile is not 8-bit color")
        if shrink > 1:
            _soften(pixels)
        if self._is_rgb or _has_subsampled_chroma(tile):
            return pixels
        return np.asarray(Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.data).convert("RGB"))


def _soften(pixels: Pixels) -> None:
    """A wavelet's reduced image is sharper than a mean of pixels, by enough to move a score."""
    wide = pixels.astype(np.uint16)
    for lines in (wide, wide.swapaxes(0, 1)):
        # About 1, 18, 1, in 256ths.
        lines[1:-1] = (13 * (lines[:-2] + lines[2:]) + 230 * lines[1:-1] + 128) >> 8
    pixels[:] = wide


def _has_subsampled_chroma(codestream: memoryview) -> bool:
    """imagecodecs takes such a codestream for YCbCr and converts it by itself."""
    second_component_steps = bytes(codestream[46:48])
    return second_component_steps != b"\x01\x01"


def find_stored_level(path: Path, level: Level) -> StoredLevel | None:
    shape = level.height_px, level.width_px, 3
    with suppress(ValueError, OSError), tifffile.TiffFile(path) as tiff:
        pages = [page.aspage() for page in tiff.pages]
        matches = [page for page in pages if page.is_tiled and page.shape == shape]
        if len(matches) == 1 and _is_plain(matches[0]):
            return StoredLevel(path, matches[0])
    return None


def tiff_spacings(path: Path) -> dict[tuple[int, int], set[float]]:
    """What the pages of each size state, or 0."""
    spacings = defaultdict(set)
    with suppress(ValueError, OSError), tifffile.TiffFile(path) as tiff:
        for page in (page.aspage() for page in tiff.pages):
            spacings[page.imagewidth, page.imagelength].add(1 / (page.resolution[0] or math.inf))
    return spacings


def _is_plain(page: tifffile.TiffPage) -> bool:
    return (
        page.compression in (_JPEG, _JPEG2000_YCBCR, _JPEG2000_RGB)
        and page.photometric in (_RGB, _YCBCR)
        and page.bitspersample == 8
        and page.tilewidth == page.tilelength
        and page.tilewidth % 16 == 0
        and len(page.dataoffsets) == len(page.databytecounts) == math.prod(page.chunked)
    )
