"""Scanner files, read through OpenSlide."""

from contextlib import suppress
from pathlib import Path

import openslide
from PIL import Image, ImageColor

from napari_weakstil.errors import UnreadableRegionError
from napari_weakstil.slide.base import DecodedTiles, Level, Pixels, Slide
from napari_weakstil.slide.dicom import dicom_spacings
from napari_weakstil.slide.levels import StoredSize, trusted_levels
from napari_weakstil.slide.refusals import openslide_refusal
from napari_weakstil.slide.stored import StoredLevel, find_stored_level, tiff_spacings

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
        self._downsamples = handle.level_downsamples
        levels = self._levels(handle)
        self._numbers, self.levels = tuple(levels), tuple(levels.values())
        self._state_pixel_size(
            self._number("mpp-x"), self._number("mpp-y"), self._number("objective-power")
        )
        # OpenSlide 4.0.1 gives bounds to a sparse generic TIFF. QuPath's older copy does not.
        if self.properties["openslide.vendor"] != "generic-tiff":
            x, y = (int(self._number(f"bounds-{axis}") or 0) for axis in "xy")
            self.scan_origin_px = x, y
        if color := self.properties.get("openslide.background-color"):
            self.background_rgb = ImageColor.getrgb(f"#{color}")

    def close(self) -> None:
        super().close()
        # Closing it under another thread's read would crash. Its last user closes it.
        self._handle = None

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        # OpenSlide divides by its own idea of the scale, even where that is wrong.
        number = self._numbers[level]
        location = round(x * self._downsamples[number]), round(y * self._downsamples[number])
        return self._on_background(self._read_region(location, number, (width, height)))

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

    def _levels(self, handle: openslide.OpenSlide) -> dict[int, Level]:
        """By OpenSlide's number. It takes the scales of these two formats from the sizes alone."""
        vendor, sizes = self.properties["openslide.vendor"], handle.level_dimensions
        if vendor not in ("dicom", "generic-tiff"):
            return {n: Level(*size, self._downsamples[n]) for n, size in enumerate(sizes)}
        spacings = (dicom_spacings if vendor == "dicom" else tiff_spacings)(self._file)
        stored = {
            n: StoredSize(*size, int(self._number(f"level[{n}].tile-width") or 1), min(stated))
            for n, size in enumerate(sizes)
            # Small levels may be padded to one size, and then cannot be told apart.
            if len(stated := spacings.get(size, {0.0})) == 1 or not n
        }
        numbers = list(stored)
        return {numbers[i]: level for i, level in trusted_levels(list(stored.values())).items()}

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
            raise openslide_refusal(self.path, str(error)) from error

    def _number(self, name: str) -> float | None:
        text = self.properties.get(f"openslide.{name}")
        return None if text is None else float(text)
