"""A plain picture of a region, held in memory."""

from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from napari_weakstil.errors import SlideError
from napari_weakstil.slide.base import Level, Pixels, Slide
from napari_weakstil.slide.pixel_size import UnknownPixelSize

MAX_PICTURE_PIXELS = 80_000_000

_COLOR_MODES = ("RGB", "RGBA", "P", "CMYK", "YCbCr")
# By EXIF orientation: the upright x and y in terms of the stored.
_TURNS = {
    2: ((-1, 0), (0, 1)), 3: ((-1, 0), (0, -1)), 4: ((1, 0), (0, -1)), 5: ((0, 1), (1, 0)),
    6: ((0, -1), (1, 0)), 7: ((0, -1), (-1, 0)), 8: ((0, 1), (-1, 0)),
}  # fmt: skip


class PictureSlide(Slide):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        picture = open_picture(path)
        if turn := _TURNS.get(picture.info["stored_orientation"]):
            # A mirrored axis counts from the far side.
            far = (side * (min(row) < 0) for side, row in zip(picture.size, turn, strict=True))
            self.stored_to_upright = (*turn[0], *turn[1], *far)
        if picture.mode not in _COLOR_MODES:
            self.not_rgb = "is gray"
            values = np.asarray(picture.convert("F"))
            picture = Image.fromarray(values * (255 / max(values.max(), 255)))
        self._picture = picture.convert("RGBA")
        self.levels = (Level(*picture.size, downsample=1.0),)
        # A picture's dpi is meant for printing and says nothing about the tissue.
        self.pixel_size = UnknownPixelSize("states no pixel size")

    def read(self, level: int, x: int, y: int, width: int, height: int) -> Pixels:
        return self._on_background(self._picture.crop((x, y, x + width, y + height)))


def open_picture(path: Path) -> Image.Image:
    """Upright, as its EXIF orientation says."""
    too_large = SlideError(
        f"{path.name} is a plain picture of more than {MAX_PICTURE_PIXELS:,} pixels. "
        "Save it as a tiled, pyramidal TIFF."
    )
    try:
        with path.open("rb") as file:
            picture = Image.open(file, formats=("PNG", "JPEG", "TIFF"))
            if picture.width * picture.height > MAX_PICTURE_PIXELS:
                raise too_large
            picture.load()
            picture.info["stored_orientation"] = picture.getexif().get(ExifTags.Base.Orientation)
            ImageOps.exif_transpose(picture, in_place=True)
    except Image.DecompressionBombError:
        raise too_large from None
    except PermissionError as error:
        raise SlideError(f"Cannot open {path}: {error.strerror}. Ask for read access.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise SlideError(
            f"{path.name} is damaged or is not a slide. Use a file that OpenSlide reads "
            "(SVS, NDPI, MRXS, DICOM and others), a TIFF, OME-Zarr, a PNG or a JPEG."
        ) from error
    return picture
