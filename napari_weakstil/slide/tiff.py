"""OME-TIFF, and the TIFFs that OpenSlide refuses or reads wrongly, through tifffile."""

import hashlib
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
import tifffile.zarr
import zarr
from defusedxml import ElementTree
from PIL import Image

from napari_weakstil.errors import SlideError
from napari_weakstil.slide.arrays import ArraySlide
from napari_weakstil.slide.base import Pixels
from napari_weakstil.slide.pixel_size import ome_length_um

_NOT_TISSUE = ("label", "macro", "overview", "thumbnail")
_UM_PER_RESOLUTION_UNIT = {2: 25_400.0, 3: 10_000.0, 4: 1_000.0, 5: 1.0}
_XMP_TAG = 700
_MAX_LEICA_SCAN_MPP = 2.5
_PHOTOMETRIC, _COMPRESSION = tifffile.PHOTOMETRIC, tifffile.COMPRESSION


class TiffSlide(ArraySlide):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._tiff = tifffile.TiffFile(path)
        scans = [each for each in self._tiff.series if not _is_not_tissue(each)]
        vendors_mpp = None
        if self._tiff.is_scn:
            scans, vendors_mpp = _leica_scans(self._tiff)
        elif self._tiff.is_bif:
            vendors_mpp = _ventana_mpp(self._tiff)
        series = max(scans, key=_area_px)
        page = series.keyframe
        if page.photometric in (_PHOTOMETRIC.PALETTE, _PHOTOMETRIC.SEPARATED, _PHOTOMETRIC.CIELAB):
            raise ValueError("its colors are not RGB")
        self._require_whole(series)
        # Bio-Formats and QuPath give the number of Aperio's YCbCr to their own RGB.
        is_aperios = self._tiff.is_svs and page.compression == _COMPRESSION.APERIO_JP2000_YCBC
        self._is_ycbcr = is_aperios or (
            page.photometric == _PHOTOMETRIC.YCBCR and page.compression != _COMPRESSION.JPEG
        )
        if page.compression != _COMPRESSION.NONE and len(page.databytecounts) > 1:
            sizes = np.array(page.databytecounts, "<u8")
            self._summary = hashlib.sha256(sizes.tobytes()).hexdigest()
        ome = self._ome_pixels(series)
        channels = [] if ome is None else ome.findall("{*}Channel")
        self._use(
            [
                zarr.open_array(tifffile.zarr.ZarrTiffStore(each, level=0, fillvalue=255), mode="r")
                for each in series.levels
            ],
            [1 / (each.keyframe.resolution[0] or math.inf) for each in series.levels],
            series.axes,
            [channel.get("Name", "") for channel in channels],
        )
        stated = (vendors_mpp,) * 2 if vendors_mpp else self._pixel_sizes_um(page, ome)
        self._state_pixel_size(*stated)
        if self._tiff.is_ome or self._tiff.is_scn:
            self._count_scans([_area_px(each) for each in scans])

    def close(self) -> None:
        super().close()
        self._tiff.close()

    def _as_rgb(self, values: Pixels) -> Pixels:
        if not self._is_ycbcr:
            return super()._as_rgb(values)
        planes = Image.frombytes("YCbCr", values.shape[1::-1], values.tobytes())
        return np.asarray(planes.convert("RGB"))

    def _require_whole(self, series: tifffile.TiffPageSeries) -> None:
        """A missing channel or the end of a cut file would read as plausible pixels."""
        for page in (page for level in series.levels for page in level):
            if page is None or (
                np.add(page.dataoffsets, page.databytecounts).max() > page.parent.filehandle.size
            ):
                raise SlideError(
                    f"{self.path.name} is cut short, or one of its files is missing. Copy it again."
                )

    def _ome_pixels(self, series: tifffile.TiffPageSeries) -> Any:
        if series.kind != "ome":
            return None
        described = ElementTree.fromstring(self._tiff.ome_metadata).findall("{*}Image/{*}Pixels")
        size = series.keyframe.imagewidth, series.keyframe.imagelength
        return next(p for p in described if (int(p.get("SizeX")), int(p.get("SizeY"))) == size)

    def _pixel_sizes_um(
        self, page: tifffile.TiffPage, ome: Any
    ) -> tuple[float | None, float | None]:
        if ome is not None and ome.get("PhysicalSizeX"):
            x, y = (
                ome_length_um(
                    float(ome.get(f"PhysicalSize{axis}", 0)),
                    ome.get(f"PhysicalSize{axis}Unit", "µm"),
                )
                for axis in "XY"
            )
            return x, y
        if page.is_svs:
            mpp = tifffile.tifffile.svs_description_metadata(page.description).get("MPP")
            return mpp, mpp
        unit_um = _UM_PER_RESOLUTION_UNIT.get(page.resolutionunit)
        if (self._tiff.imagej_metadata or {}).get("unit") in ("micron", "um", "\\u00B5m"):
            unit_um = 1.0
        x, y = page.resolution
        return (unit_um / x, unit_um / y) if unit_um and x and y else (None, None)


def _leica_scans(tiff: tifffile.TiffFile) -> tuple[list[tifffile.TiffPageSeries], float]:
    """The images with the finest pixels, and their size. The others are photos of the glass."""
    images = ElementTree.fromstring(tiff.pages.first.description).findall("{*}collection/{*}image")
    mpps = [
        float(each.find("{*}view").get("sizeX")) / float(each.find("{*}pixels").get("sizeX")) / 1000
        for each in images
    ]
    if min(mpps) > _MAX_LEICA_SCAN_MPP:
        raise ValueError("it has only an overview")
    found = zip(tiff.series, mpps, strict=True)
    finest = [(series, mpp) for series, mpp in found if mpp < 1.1 * min(mpps)]
    return [series for series, _ in finest], max(finest, key=lambda each: _area_px(each[0]))[1]


def _ventana_mpp(tiff: tifffile.TiffFile) -> float:
    """tifffile lays tiles edge to edge, which is right only where none overlap."""
    described = b"".join(page.aspage().tags.valueof(_XMP_TAG, b"") for page in tiff.pages)
    if any(float(each) for each in re.findall(rb'Overlap[XY]="([^"]*)"', described)):
        raise ValueError("its tiles overlap")
    return float(re.findall(rb'ScanRes="([^"]*)"', described)[0])


def _is_not_tissue(series: tifffile.TiffPageSeries) -> bool:
    return series.name.lower().removesuffix(" image") in _NOT_TISSUE


def _area_px(series: tifffile.TiffPageSeries) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength
