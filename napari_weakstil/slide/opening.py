"""Open a slide file with the reader that suits it."""

import os
from pathlib import Path

import openslide

from napari_weakstil.errors import SlideError
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.picture import PictureSlide
from napari_weakstil.slide.pixel_size import given_pixel_size
from napari_weakstil.slide.scanner import ScannerSlide

SLIDE_SUFFIXES = (
    ".svs", ".tif", ".tiff", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide",
    ".dcm", ".czi", ".avs", ".png", ".jpg", ".jpeg",
)  # fmt: skip


def open_slide(path: str | os.PathLike[str], mpp: float | None = None) -> Slide:
    """Open a slide without reading its pyramid. `mpp` replaces the file's own pixel size."""
    path = Path(path).absolute()
    if path.is_dir():
        raise SlideError(f"{path} is a folder. Name a slide file in it.")
    slide = ScannerSlide(path) if openslide.OpenSlide.detect_format(path) else PictureSlide(path)
    if mpp is not None:
        slide.pixel_size = given_pixel_size(mpp)
    return slide
