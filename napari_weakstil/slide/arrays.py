"""A slide whose levels are zarr arrays, with any axes, channels and bit depth."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_weakstil.errors import SlideError, UnreadableRegionError
from napari_weakstil.slide.base import Pixels, Slide
from napari_weakstil.slide.levels import StoredSize, trusted_levels

MAX_CHUNK_BYTES = 10**9

# Chunks up to this are decoded for each read; larger ones, such as strips, are kept for the next.
_MAX_TILE_PX = 2048
_MIN_BLOCK_PX = 256
_KEPT_BYTES = 300 * 10**6
_MIN_OTHER_SCAN_SHARE = 0.1
_COLOR_NAMES = ("red", "green", "blue")


class ArraySlide(Slide):
    """Of a stack it shows the middle plane, and of many channels the first three."""

    _scans = 1

    @property
    def remarks(self) -> list[str]:
        several = f"The file holds {self._scans} scans; this is of the largest alone."
        return [several] if self._scans > 1 else []

    def _use(
        self,
        arrays: Sequence[Any],
        spacings: Sequence[float],
        axes: str,
        channel_names: Sequence[str],
    ) -> None:
        """`axes` has a capital for each dimension. Unwritten chunks must read as white."""
        planes = [_Plane(a, axes, spacing) for a, spacing in zip(arrays, spacings, strict=True)]
        planes.sort(key=lambda plane: -plane.width_px)
        finest = planes[0]
        if not finest.width_px * finest.height_px:
            raise ValueError("it has no pixels")
        if max(math.prod(a.chunks) * a.dtype.itemsize for a in arrays) > MAX_CHUNK_BYTES:
            raise SlideError(
                f"{self.path.name} stores over {MAX_CHUNK_BYTES // 10**9} GB in one piece. "
                "Save it as a tiled, pyramidal TIFF."
            )
        levels = trusted_levels([plane.size for plane in planes])
        self._planes, self.levels = [planes[index] for index in levels], tuple(levels.values())
        names = [name.strip().lower() for name in channel_names[:3]]
        is_permuted = sorted(name[:1] for name in names) == ["b", "g", "r"] and all(
            name in _COLOR_NAMES or len(name) == 1 for name in names
        )
        initials = [name[:1] for name in names] if is_permuted else list("rgb")
        self._order = [min(initials.index(each), finest.channels - 1) for each in "rgb"]
        if arrays[0].dtype != np.uint8:
            self.not_rgb = f"has {8 * arrays[0].dtype.itemsize}-bit pixels"
        elif finest.channels != 3 and not finest.has_alpha:
            self.not_rgb = f"has {finest.channels} channels" if finest.channels > 1 else "is gray"

    def _count_scans(self, sizes: Sequence[int]) -> None:
        self._scans = sum(size >= _MIN_OTHER_SCAN_SHARE * max(sizes) for size in sizes)

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        if self._is_closed:
            self.ensure_unchanged()
        plane = self._planes[level]
        pixels = np.full((height, width, 3), 255, np.uint8)
        right, bottom = min(x + width, plane.width_px), min(y + height, plane.height_px)
        if right > x and bottom > y:
            pixels[: bottom - y, : right - x] = self._as_rgb(
                self._values(plane, x, y, right, bottom)
            )
        return pixels

    def _values(
        self, plane: "_Plane", left: int, top: int, right: int, bottom: int
    ) -> NDArray[Any]:
        try:
            return plane.read(left, top, right, bottom)
        # Each codec has its own errors.
        except (OSError, ValueError, RuntimeError, LookupError, EOFError) as error:
            self.ensure_unchanged()
            raise UnreadableRegionError(f"Part of {self.path.name} is damaged: {error}") from error

    def _as_rgb(self, values: NDArray[Any]) -> NDArray[Any]:
        rgb = (
            values
            if values.shape[-1] == 3 and self._order == [0, 1, 2]
            else values[..., self._order]
        )
        if values.dtype != np.uint8:
            return np.nan_to_num(rgb * np.float32(255 / self._white)).clip(0, 255)
        if self._planes[0].has_alpha:
            return 255 - (255 - rgb) * (values[..., 3:] / np.float32(255))
        return rgb

    @cached_property
    def _white(self) -> float:
        """Deep pixels seldom fill their range, so they are shown against the brightest found."""
        plane = self._planes[-1]
        left, top = (max(side - _MAX_TILE_PX, 0) // 2 for side in (plane.width_px, plane.height_px))
        right, bottom = plane.width_px - left, plane.height_px - top
        values = self._values(plane, left, top, right, bottom)[::4, ::4].astype(float)
        return float(np.nanpercentile(values, 99.9)) or 1.0


class _Plane:
    """One level, as (y, x, channels)."""

    def __init__(self, array: Any, axes: str, spacing: float) -> None:
        sizes = dict(zip(axes, array.shape, strict=True))
        # Pages that no metadata explains are channels if there are three of them.
        candidates = [a for a in "SC" if sizes.get(a, 1) > 1] + [
            a for a in "IQ" if sizes.get(a) == 3
        ]
        self._array, self._axes, self._shown = array, axes, "YX" + "".join(candidates[:1])
        self.height_px, self.width_px = sizes["Y"], sizes["X"]
        self.channels = sizes[candidates[0]] if candidates else 1
        self.has_alpha = self._shown == "YXS" and self.channels == 4
        self._fixed = {axis: size // 2 if axis == "Z" else 0 for axis, size in sizes.items()}
        chunk = [array.chunks[axes.index(axis)] for axis in "YX"]
        self.size = StoredSize(self.width_px, self.height_px, min(chunk), spacing)
        self._block = [side * -(-_MIN_BLOCK_PX // side) for side in chunk]
        self._is_tiled = max(chunk) <= _MAX_TILE_PX
        kept = _KEPT_BYTES // (math.prod(self._block) * 3 * array.dtype.itemsize)
        self._kept_block, self._lock = lru_cache(max(kept, 1))(self._read_block), threading.Lock()

    def read(self, left: int, top: int, right: int, bottom: int) -> NDArray[Any]:
        if self._is_tiled:
            return self._slice(left, top, right, bottom)
        height, width = self._block
        values = np.empty((bottom - top, right - left, min(self.channels, 4)), self._array.dtype)
        for y, x in product(
            range(top - top % height, bottom, height), range(left - left % width, right, width)
        ):
            with self._lock:
                block = self._kept_block(x, y)
            part = block[max(top - y, 0) : bottom - y, max(left - x, 0) : right - x]
            values[max(y - top, 0) :, max(x - left, 0) :][: len(part), : part.shape[1]] = part
        return values

    def _read_block(self, x: int, y: int) -> NDArray[Any]:
        return self._slice(x, y, x + self._block[1], y + self._block[0])

    def _slice(self, left: int, top: int, right: int, bottom: int) -> NDArray[Any]:
        spans = dict(
            zip(self._shown, (slice(top, bottom), slice(left, right), slice(4)), strict=False)
        )
        values = self._array[tuple(spans.get(axis, self._fixed[axis]) for axis in self._axes)]
        present = [axis for axis in self._axes if axis in spans]
        return np.atleast_3d(values.transpose([present.index(axis) for axis in self._shown]))
