"""Mask images that cover the whole slide at any scale. Black or transparent is outside."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from shapely.affinity import scale, translate

from napari_weakstil.bed.class_names import UNCLASSIFIED
from napari_weakstil.bed.geometry import Area, contour_area
from napari_weakstil.bed.outline import Shape
from napari_weakstil.errors import BedError
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.picture import open_picture

MAX_CLASSES = 256
_FEW_SHADES, _FEW_COLORS = 8, 64
_MIN_FLAT_SHARE = 0.6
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
    from scipy.ndimage import find_objects

    numbers, labels = _classes(picture)
    for number, (label, box) in enumerate(zip(labels, find_objects(numbers), strict=False), 1):
        area = translate(traced(numbers[box] == number), box[1].start, box[0].start)
        yield Shape(scale(area, stretch_x, stretch_y, origin=(0, 0)), label)


def _classes(picture: Image.Image) -> tuple[NDArray[np.uint16], list[str]]:
    """Each pixel's class, numbered from 1, and their names."""
    is_lossy = picture.format == "JPEG" or "jpeg" in picture.info.get("compression", "")
    shades = values = np.asarray(picture)
    is_color = False
    if len(picture.getbands()) > 1:
        rgba = picture.convert("RGBA")
        flat = Image.alpha_composite(Image.new("RGBA", rgba.size, "black"), rgba)
        shades, rgb = np.asarray(flat.convert("L")), np.asarray(flat)
        is_color = bool((rgb[..., :2] != rgb[..., 1:3]).any())
        values = (rgb.view(">u4")[..., 0] >> 8) if is_color else shades
    levels = np.unique(values[values > 0])
    if len(levels) and (is_lossy or (len(levels) > _FEW_SHADES and _is_shaded(values, shades))):
        top = float(shades.max())
        if np.mean((shades > top / 4) & (shades < top * 3 / 4)) > _MAX_MIDTONE_SHARE:
            raise ValueError("it is a picture with many shades, not a black and white mask")
        return (shades > top / 2).astype(np.uint16), [UNCLASSIFIED]
    if len(levels) > MAX_CLASSES:
        raise ValueError(f"it has more than {MAX_CLASSES} values, so they are not classes")
    labels = [f"color #{each:06x}" if is_color else f"value {each}" for each in levels.tolist()]
    numbers = np.zeros(values.shape, np.uint16)
    for rows, source in zip(np.array_split(numbers, 16), np.array_split(values, 16), strict=True):
        rows[:] = np.searchsorted(levels, source, side="right")
    return numbers, labels if len(labels) > 1 else [UNCLASSIFIED]


def _is_shaded(values: np.ndarray, shades: np.ndarray) -> bool:
    """A class fills areas. The shades of a soft edge or a photo change from pixel to pixel."""
    corner = values[:-1, :-1]
    is_between = (corner > 0) & (shades[:-1, :-1] < shades.max())
    is_flat = (corner == values[1:, :-1]) & (corner == values[:-1, 1:])
    return bool((is_flat & is_between).sum() < _MIN_FLAT_SHARE * is_between.sum())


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
                return not is_small or bool(_classes(picture)[0].any())
            return is_small and picture.format == "PNG" and bool(picture.getcolors(_FEW_COLORS))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False
