"""Mask images that cover the whole slide at any scale. Black or transparent is outside."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from shapely.affinity import scale

from napari_weakstil.bed.geometry import Area, contour_area
from napari_weakstil.bed.outline import UNCLASSIFIED, Shape
from napari_weakstil.errors import BedError
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.picture import open_picture

_MAX_CLASSES = 8
_MAX_MIDTONE_SHARE = 0.05
MAX_TRACED_PIXELS = 16_000_000
_ASPECT_TOLERANCE = 0.01


def read_mask(path: Path, slide: Slide | None) -> Iterator[Shape]:
    """Without a slide, the shapes are in the mask's own pixels."""
    picture = open_picture(path)
    stretch_x, stretch_y = np.divide(slide.size_px, picture.size) if slide else (1, 1)
    if slide and abs(stretch_x / stretch_y - 1) > _ASPECT_TOLERANCE + 2 / min(picture.size):
        raise BedError(
            f"{path.name} ({picture.width} × {picture.height} px) has another shape than "
            f"{slide.path.name} ({slide.size_px[0]} × {slide.size_px[1]} px). "
            "A mask must cover the whole slide."
        )
    for label, mask in _classes(picture):
        yield Shape(scale(traced(mask), stretch_x, stretch_y, origin=(0, 0)), label)


def _classes(picture: Image.Image) -> Iterator[tuple[str, NDArray[np.bool_]]]:
    is_lossy = picture.format == "JPEG" or "jpeg" in picture.info.get("compression", "")
    if len(picture.getbands()) > 1:
        rgba = picture.convert("RGBA")
        picture = Image.alpha_composite(Image.new("RGBA", rgba.size, "black"), rgba).convert("L")
    values = np.asarray(picture)
    levels = np.unique(values[values > 0])
    if len(levels) <= _MAX_CLASSES and not is_lossy:
        for level in levels:
            yield (f"value {level}" if len(levels) > 1 else UNCLASSIFIED), values == level
    elif len(levels):
        top = float(levels[-1])
        if np.mean((values > top / 4) & (values < top * 3 / 4)) > _MAX_MIDTONE_SHARE:
            raise ValueError("it is a picture with many shades, not a black and white mask")
        yield UNCLASSIFIED, values > top / 2


def traced(mask: NDArray[np.bool_]) -> Area:
    shrink = math.ceil(math.sqrt(mask.size / MAX_TRACED_PIXELS))
    shares = np.asarray(Image.fromarray(mask).convert("L").reduce(shrink)) / 255
    return scale(contour_area(shares, 0.5), shrink, shrink, origin=(0, 0))


def looks_like_mask(path: Path) -> bool:
    """Whether a picture that could be either is a mask and not a slide."""
    try:
        with Image.open(path) as picture:
            is_small = picture.width * picture.height <= MAX_TRACED_PIXELS
            # The first page of an OME-TIFF may be its red channel.
            if path.stem.lower().endswith(".ome"):
                return False
            if picture.mode not in ("RGB", "RGBA"):
                return not is_small or bool(list(_classes(picture)))
            return is_small and picture.format == "PNG" and bool(picture.getcolors(_MAX_CLASSES))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False
