"""Say why a file is not read: it is damaged, or it is of a kind that has to be converted."""

import os
import re
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import tifffile

from napari_weakstil.errors import SlideError

_BIO_FORMATS = "Convert it to OME-TIFF in QuPath, or to OME-Zarr with bioformats2raw"
_MAKERS_VIEWER = "Export it as SVS or pyramidal TIFF from the scanner's own viewer"

UNREAD_FORMATS = {
    ".vsi": ("an Olympus VSI", _BIO_FORMATS),
    ".isyntax": ("a Philips iSyntax", "Convert it with isyntax2raw"),
    ".i2syntax": ("a Philips iSyntax", _MAKERS_VIEWER),
    ".nd2": ("a Nikon ND2", _BIO_FORMATS),
    ".lif": ("a Leica LIF", _BIO_FORMATS),
    ".kfb": ("a KFBIO", _MAKERS_VIEWER),
    ".sdpc": ("a Sqray SDPC", _MAKERS_VIEWER),
    ".mdsx": ("a Motic", _MAKERS_VIEWER),
    ".tmap": ("a UNIC TMAP", _MAKERS_VIEWER),
}
"""Some begin like a TIFF or JPEG, with a photo of the glass and its label."""

_DAMAGE_WORDS = re.compile(
    r"short read|truncat|end of file|\beof\b|corrupt|no such file|(couldn.t|cannot|can.t) "
    r"(open|read|seek)",
    re.IGNORECASE,
)
_ZERO_TAIL_BYTES = 65_536


def unread_format(path: Path) -> SlideError:
    """For a file whose suffix promises more than a picture, and that no reader knows."""
    if known := UNREAD_FORMATS.get(path.suffix.lower()):
        return SlideError(f"{path.name} is {known[0]} slide, which is not read. {known[1]}.")
    if path.suffix.lower() == ".mrxs":
        return SlideError(f"{path.name} lacks its folder {path.stem}. Copy the two together.")
    return SlideError(
        f"{path.name} is damaged, or is not a slide that can be read. Use one that OpenSlide reads "
        "(SVS, NDPI, MRXS, DICOM and others), OME-Zarr, or a file named .tif, .png or .jpg."
    )


def openslide_refusal(path: Path, cause: str) -> SlideError:
    is_damaged = _DAMAGE_WORDS.search(cause) or _is_cut_short(path)
    remedy = "It is damaged: copy it again" if is_damaged else _BIO_FORMATS
    return SlideError(f"OpenSlide cannot read {path.name}: {cause}. {remedy}.")


def require_no_zero_tail(path: Path) -> None:
    """A copy that breaks off leaves zeros, which without compression read as black pixels."""
    with suppress(OSError, ValueError, LookupError, struct.error), path.open("rb") as file:
        file.seek(-16, os.SEEK_END)
        if any(file.read()):
            return
        file.seek(0)
        with tifffile.TiffFile(file) as tiff:
            lasts = (level[-1] for each in tiff.series for level in each.levels)
            pages = [each.aspage() for each in lasts if each is not None]
            page = max(pages, key=lambda each: max(each.dataoffsets))
            is_color = 3 in (page.samplesperpixel, len(tiff.series[0])) and page.bitspersample == 8
        if page.compression != tifffile.COMPRESSION.NONE or not is_color:
            return
        last = int(np.argmax(page.dataoffsets))
        length = page.databytecounts[last]
        # A tile at the lower border is padded with zeros by right.
        if page.is_tiled:
            length = length * ((page.imagelength - 1) % page.tilelength + 1) // page.tilelength
        file.seek(page.dataoffsets[last] + max(length - _ZERO_TAIL_BYTES, 0))
        if not any(file.read(min(length, _ZERO_TAIL_BYTES))):
            raise SlideError(
                f"{path.name} is damaged: it ends in zeros, like a copy that broke off. Copy it "
                "again; if its corner is meant to be black, save it with compression."
            )


def _is_cut_short(path: Path) -> bool:
    with suppress(OSError, ValueError, LookupError, struct.error), tifffile.TiffFile(path) as tiff:
        size_bytes = tiff.filehandle.size
        ends = [np.add(page.dataoffsets, page.databytecounts).max() for page in tiff.pages]
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        has_next = any(tiff.filehandle.read(tiff.tiff.offsetsize))
        return has_next or bool(max(ends) > size_bytes)
    return False
