"""Open a slide with the reader that suits it."""

import logging
import os
import struct
from contextlib import suppress
from pathlib import Path

import openslide
import tifffile

from napari_weakstil.errors import SlideError
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.dicom import dicom_files, largest_of_each_series
from napari_weakstil.slide.picture import PictureSlide
from napari_weakstil.slide.pixel_size import given_pixel_size
from napari_weakstil.slide.refusals import UNREAD_FORMATS, require_no_zero_tail, unread_format
from napari_weakstil.slide.scanner import ScannerSlide

# It logs each oddity of a file; what matters of them is raised here as a sentence.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
SLIDE_SUFFIXES = (
    ".svs", ".tif", ".tiff", ".ndpi", ".mrxs", ".scn", ".bif", ".vms", ".vmu", ".svslide",
    ".dcm", ".czi", ".avs", ".btf", ".tf2", ".tf8", ".qptiff", ".zarr",
    *PICTURE_SUFFIXES, *UNREAD_FORMATS,
)  # fmt: skip

_TIFF_SUFFIXES = (".svs", ".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff")
_TIFFFILE_VENDORS = ("generic-tiff", "aperio", "leica", "ventana")
_ZARR_METADATA = ("zarr.json", ".zattrs")
_MALFORMED = (
    OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError,
    SyntaxError, StopIteration, struct.error,
)  # fmt: skip


def open_slide(path: str | os.PathLike[str], mpp: float | None = None) -> Slide:
    """Open a slide without reading its pyramid. `mpp` replaces the file's own pixel size."""
    path = Path(path).absolute()
    if path.name in _ZARR_METADATA:
        path = path.parent
    slide = _open_folder(path) if path.is_dir() else _open_file(path)
    if mpp is not None:
        slide.pixel_size = given_pixel_size(mpp)
    return slide


def is_slide_folder(path: Path) -> bool:
    """Whether a folder is itself one slide: OME-Zarr, or one DICOM series and no other slide."""
    return path.is_dir() and bool(_zarr_metadata(path) or _lone_dicom_series(path))


def _open_folder(folder: Path) -> Slide:
    if largest := _lone_dicom_series(folder):
        return ScannerSlide(folder, largest)
    if not (metadata := _zarr_metadata(folder)):
        raise SlideError(f"{folder} is neither OME-Zarr nor one DICOM series. Name a slide in it.")
    from napari_weakstil.slide.ome_zarr import OmeZarrSlide

    try:
        return OmeZarrSlide(folder, metadata)
    except _MALFORMED as error:
        raise SlideError(
            f"{folder.name} is not a readable OME-Zarr image ({error}). Convert the slide again."
        ) from error


def _open_file(path: Path) -> Slide:
    suffix, vendor = path.suffix.lower(), openslide.OpenSlide.detect_format(path)
    if vendor == "dicom":
        return ScannerSlide(path, largest_of_each_series({path, *dicom_files(path.parent)})[path])
    is_plain = vendor in (None, "generic-tiff")
    # The first picture in a container that no reader knows may be the label.
    if is_plain and suffix not in (*_TIFF_SUFFIXES, *PICTURE_SUFFIXES) and path.exists():
        raise unread_format(path)
    require_no_zero_tail(path)
    refusal = None
    if vendor and (not is_plain or _suits_openslide(path)):
        try:
            return ScannerSlide(path)
        except SlideError as error:
            refusal = error
    if vendor in _TIFFFILE_VENDORS or (not vendor and suffix in _TIFF_SUFFIXES):
        from napari_weakstil.slide.tiff import TiffSlide

        with suppress(*_MALFORMED):
            return TiffSlide(path)
    if refusal:
        raise refusal
    if suffix in (".svs", ".qptiff") and path.exists():
        raise unread_format(path)
    return PictureSlide(path)


def _suits_openslide(path: Path) -> bool:
    """For a generic TIFF. OpenSlide would give channel pages as gray, and miss SubIFD levels."""
    with suppress(*_MALFORMED), tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        is_color = page.samplesperpixel in (3, 4) and page.bitspersample == 8
        return is_color and not (tiff.is_ome or tiff.is_imagej or page.subifds)
    return True


def _zarr_metadata(folder: Path) -> Path | None:
    return next((folder / name for name in _ZARR_METADATA if (folder / name).is_file()), None)


def _lone_dicom_series(folder: Path) -> Path | None:
    files = dicom_files(folder)
    if not files or any(path.suffix.lower() in _TIFF_SUFFIXES for path in folder.iterdir()):
        return None
    series = set(largest_of_each_series(files).values())
    return series.pop() if len(series) == 1 else None
