"""Scanner files, read through OpenSlide."""

from contextlib import suppress
from pathlib import Path

import openslide
from PIL import Image, ImageColor

from napari_weakstil.errors import SlideError, UnreadableRegionError
from napari_weakstil.slide.base import DecodedTiles, Level, Pixels, Slide
from napari_weakstil.slide.stored import StoredLevel, find_stored_level

# In other vendors' files, tiles overlap or levels are offset.
_PLAIN_TIFF_VENDORS = ("aperio", "generic-tiff")


class ScannerSlide(Slide):
    def __init__(self, path: Path, file: Path | None = None) -> None:
        super().__init__(path, file)
        handle = self._open()
        self._handle: openslide.OpenSlide | None = handle
        self.properties = dict(handle.properties)
        self._summary = self.properties.get("openslide.quickhash-1", "")
        self._stored_levels: dict[int, StoredLevel | None] = {}
        self.levels = tuple(
            Level(width, height, downsample)
            for (width, height), downsample in zip(
                handle.level_dimensions, handle.level_downsamples, strict=True
            )
        )
        self._state_pixel_size(
            self._number("mpp-x"), self._number("mpp-y"), self._number("objective-power")
        )
        self.scan_origin_px = int(self._number("bounds-x") or 0), int(self._number("bounds-y") or 0)
        if color := self.properties.get("openslide.background-color"):
            self.background_rgb = ImageColor.getrgb(f"#{color}")

    def close(self) -> None:
        super().close()
        # Closing it under another thread's read would crash. Its last user closes it.
        self._handle = None

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        downsample = self.levels[level].downsample
        location = round(x * downsample), round(y * downsample)
        return self._on_background(self._read_region(location, level, (width, height)))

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
        if stored := self.stored_level(level):
            shared = {} if decoded is None else decoded
            with suppress(ValueError, OSError):
                return stored.read(x, y, width, height, shrink, self.background_rgb, shared)
        return super().read_shrunk(level, x, y, width, height, shrink)

    def stored_level(self, level: int) -> StoredLevel | None:
        """None where only OpenSlide can read the level."""
        if level not in self._stored_levels:
            is_plain = self.properties["openslide.vendor"] in _PLAIN_TIFF_VENDORS
            found = find_stored_level(self.path, self.levels[level]) if is_plain else None
            self._stored_levels[level] = found
        return self._stored_levels[level]

    def _read_region(
        self, location: tuple[int, int], level: int, size: tuple[int, int]
    ) -> Image.Image:
        with suppress(openslide.OpenSlideError):
            if handle := self._handle:
                return handle.read_region(location, level, size)
        # One damaged tile makes a handle fail for good, so the error may be another region's.
        # Only a handle that no other thread uses can tell.
        self.ensure_unchanged()
        private = self._open()
        try:
            region = private.read_region(location, level, size)
        except openslide.OpenSlideError as error:
            raise UnreadableRegionError(f"Part of {self.path.name} is damaged: {error}") from error
        self._handle = private
        return region

    def _open(self) -> openslide.OpenSlide:
        try:
            return openslide.OpenSlide(self._file)
        except openslide.OpenSlideError as error:
            raise SlideError(
                f"OpenSlide cannot read {self.path.name}: {error}. "
                "Copy the file again, or export it as a JPEG-compressed pyramid."
            ) from error

    def _number(self, name: str) -> float | None:
        text = self.properties.get(f"openslide.{name}")
        return None if text is None else float(text)
