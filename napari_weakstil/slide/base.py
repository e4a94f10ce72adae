"""The one interface to every kind of slide file."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from napari_weakstil.errors import PixelSizeError, SlideError
from napari_weakstil.slide.dark_field import is_dark_field
from napari_weakstil.slide.fingerprint import file_fingerprint
from napari_weakstil.slide.pixel_size import (
    PixelSize,
    UnknownPixelSize,
    given_pixel_size,
    stated_aspect,
    stated_pixel_size,
)
from napari_weakstil.slide.version_1 import version_1_fingerprint

Pixels = NDArray[np.uint8]
DecodedTiles = dict[int, Pixels]
"""Stored tiles by index, which neighboring boxes of one level and `shrink` can share."""

# A level that shrinks by 4.002 must serve a request for 4.
_LEVEL_TOLERANCE = 1.03
# JPEG decoders scale by up to this.
_MAX_SHRINK = 8


@dataclass(frozen=True)
class Level:
    width_px: int
    height_px: int
    downsample: float


class Slide(ABC):
    """An RGB pyramid. Any thread may read from it."""

    levels: tuple[Level, ...]
    pixel_size: PixelSize | UnknownPixelSize
    file_mpp: float | None = None
    """What the file states, if that is believable, whatever the user has given since."""
    background_rgb: tuple[int, ...] = (255, 255, 255)
    scan_origin_px: tuple[int, int] = (0, 0)
    """The corner of the scanned area, from which QuPath counts its coordinates."""
    stored_to_upright: tuple[int, ...] | None = None
    """For a picture that its EXIF turns: the affine matrix, as shapely takes it."""

    aspect = 1.0
    """A pixel's height over its width. `mpp` is its width."""
    not_rgb: str | None = None
    """How its pixels differ from 8-bit color, if they do. `read` makes them viewable."""
    _summary: str | None = None
    """For `version_1_fingerprint`."""
    _is_closed = False

    def __init__(self, path: Path, file: Path | None = None) -> None:
        """`file` stands for a slide that has several."""
        self.path, self._file = path, file or path
        self.properties: dict[str, str] = {}
        self._digests: dict[str, str] = {}
        self._file_state = self._current_file_state()

    @abstractmethod
    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        """Return (height, width, 3) pixels; all arguments are in that level's pixels.

        What is unscanned or beyond the border has the background color. Damaged data raises
        `UnreadableRegionError` and leaves the slide usable.
        """

    def read_shrunk(
        self,
        level: int,
        x: int,
        y: int,
        width: int,
        height: int,
        shrink: int,
        decoded: DecodedTiles | None = None,
    ) -> Pixels:
        """`read`, then average squares of `shrink` px: a power of two that divides the box."""
        return np.asarray(Image.fromarray(self.read(level, x, y, width, height)).reduce(shrink))

    @property
    def size_px(self) -> tuple[int, int]:
        return self.levels[0].width_px, self.levels[0].height_px

    @property
    def has_pixel_size(self) -> bool:
        return isinstance(self.pixel_size, PixelSize)

    @property
    def known_pixel_size(self) -> PixelSize:
        if isinstance(self.pixel_size, UnknownPixelSize):
            raise PixelSizeError(
                f"{self.path.name} {self.pixel_size.reason}. Give its pixel size in µm/px (--mpp)."
            )
        return self.pixel_size

    @property
    def mpp(self) -> float:
        return self.known_pixel_size.mpp

    @property
    def given_mpp(self) -> float | None:
        size = self.pixel_size
        return size.mpp if isinstance(size, PixelSize) and size.source == "user" else None

    def source_for(self, downsample: float) -> tuple[int, int]:
        """The coarsest level and `shrink` that still have the detail for `downsample`."""
        limit = max(downsample, 1) * _LEVEL_TOLERANCE
        level = max(i for i, level in enumerate(self.levels) if level.downsample <= limit)
        spare = min(int(limit / self.levels[level].downsample), _MAX_SHRINK)
        return level, 1 << (spare.bit_length() - 1)

    @property
    def remarks(self) -> list[str]:
        """What a reader of its score should know about the file."""
        return []

    @cached_property
    def why_not_he(self) -> str | None:
        """A sentence, if it may be looked at but not scored. Other brightfield stains pass."""
        cause, coarsest = self.not_rgb, self.levels[-1]
        read = partial(self.read_shrunk, len(self.levels) - 1)
        if not cause and is_dark_field(read, (coarsest.width_px, coarsest.height_px)):
            cause = "is dark, like fluorescence"
        return cause and f"{self.path.name} {cause}, so it is not scored. Use 8-bit color H&E."

    @property
    def fingerprint(self) -> str:
        """Names the content, wherever the file lies."""
        return self._hashed(self._fingerprint)

    @property
    def version_1_fingerprint(self) -> str:
        """Only to find what 0.1.0 stored. Two slides may share one."""
        return self._hashed(self._version_1_fingerprint)

    def _fingerprint(self) -> str:
        return file_fingerprint(self._file)

    def _version_1_fingerprint(self) -> str:
        return version_1_fingerprint(self._file, self._summary)

    def _hashed(self, digest: Callable[[], str]) -> str:
        """Not a `cached_property`, whose lock would make every slide wait for a large one."""
        if digest.__name__ not in self._digests:
            self.ensure_unchanged()
            try:
                self._digests[digest.__name__] = digest()
            except OSError as error:
                raise self._cannot_open(error) from error
        return self._digests[digest.__name__]

    def with_mpp(self, mpp: float) -> "Slide":
        """The same open file, at a pixel size that the user gives."""
        other = copy.copy(self)
        other.pixel_size = given_pixel_size(mpp)
        return other

    def close(self) -> None:
        """Let go of the file, once reads that are under way have ended."""
        self._is_closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def ensure_unchanged(self) -> None:
        """Raise if the file was replaced: its pixels would be filed under the old fingerprint."""
        if self._is_closed:
            raise SlideError(f"{self.path.name} has been closed. Open it again.")
        if self._current_file_state() != self._file_state:
            raise SlideError(f"{self.path.name} has changed since it was opened. Open it again.")

    def _state_pixel_size(
        self, mpp_x: float | None, mpp_y: float | None, magnification: float | None = None
    ) -> None:
        self.pixel_size = stated_pixel_size(mpp_x, mpp_y, magnification)
        if isinstance(self.pixel_size, PixelSize) and mpp_x and mpp_y:
            self.file_mpp, self.aspect = self.pixel_size.mpp, stated_aspect(mpp_x, mpp_y)

    def _on_background(self, rgba: Image.Image) -> Pixels:
        flat = Image.new("RGB", rgba.size, self.background_rgb)
        flat.paste(rgba, mask=rgba)
        return np.array(flat)

    def _current_file_state(self) -> tuple[int, int]:
        try:
            status = self._file.stat()
        except OSError as error:
            raise self._cannot_open(error) from error
        return status.st_size, status.st_mtime_ns

    def _cannot_open(self, error: OSError) -> SlideError:
        return SlideError(f"Cannot open {self.path}: {error.strerror}. Check the path.")
