"""Read an outline file of any supported tool. Its content decides the format."""

import csv
import gzip
import hashlib
import json
import os
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import Any
from xml.etree.ElementTree import ParseError

import shapely
from defusedxml import ElementTree

from napari_weakstil.bed.correction import Correction
from napari_weakstil.bed.formats import histomics, masks, packed, qupath, tables, xml_outlines
from napari_weakstil.bed.geometry import polygons_of
from napari_weakstil.bed.outline import ClassChoice, Origin, Outline, Shape, Unit
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import BedError, SlideError
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.opening import open_slide

MASK_SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg")
VECTOR_SUFFIXES = (".geojson", ".json", ".anot", ".xml", ".annotations", ".ndpa", ".csv")

MAX_OUTLINE_BYTES = 100_000_000
MAX_VERTICES = 1_000_000
MAX_POLYGONS = 5_000

_MALFORMED = (
    ValueError, LookupError, TypeError, AttributeError, OverflowError,
    ParseError, csv.Error, shapely.GEOSException, EOFError, zlib.error, gzip.BadGzipFile,
    zipfile.BadZipFile, RuntimeError,
)  # fmt: skip


def unpacked_name(path: Path) -> PurePath:
    """`a.geojson` for `a.geojson.gz`, and any other name as it is."""
    is_packed = path.suffix.lower() in packed.PACKED_SUFFIXES
    return packed.inner_name(path) if is_packed else PurePath(path.name)


def is_outline(path: Path) -> bool:
    """And not a slide."""
    if path.is_dir():
        return False
    is_mask = path.suffix.lower() in MASK_SUFFIXES and masks.looks_like_mask(path)
    return is_mask or unpacked_name(path).suffix.lower() in VECTOR_SUFFIXES


def read_bed(
    path: str | os.PathLike[str],
    slide: Slide | str | os.PathLike[str],
    classes: str | Sequence[str] = (),
    exclude_classes: str | Sequence[str] = (),
) -> TumorBed:
    """Read the bed drawn on `slide`. `classes` is needed when the file has several."""
    opened = open_slide(slide) if isinstance(slide, str | os.PathLike) else slide
    names = ((n,) if isinstance(n, str) else tuple(n) for n in (classes, exclude_classes))
    return read_outline(Path(path), opened).to_bed(ClassChoice(*names))[0]


def read_outline(path: Path, slide: Slide | None = None) -> Outline:
    """Without a slide, the outline's unit may be another than level-0 pixels."""
    try:
        if path.stat().st_size > MAX_OUTLINE_BYTES:
            raise _too_large(path, f"{MAX_OUTLINE_BYTES // 10**6} MB")
        data = path.read_bytes()
        if len(content := packed.unpacked(data, MAX_OUTLINE_BYTES + 1)) > MAX_OUTLINE_BYTES:
            raise _too_large(path, f"{MAX_OUTLINE_BYTES // 10**6} MB")
        shapes, own_unit, exported = _parse(path, content, slide)
        read = [
            (each, Correction.of_class(each.area, each.label))
            for each in _within_limits(path, shapes)
        ]
        with_area = tuple(shape for shape, correction in read if not correction)
        corrections = tuple(correction for _, correction in read if correction)
    except SlideError as error:
        raise BedError(
            f"{path.name} is damaged or too large for a mask. Export it again."
        ) from error
    except UnicodeDecodeError as error:
        raise BedError(f"{path.name} is not UTF-8 text. Save it as UTF-8 again.") from error
    except _MALFORMED as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise BedError(
            f"{path.name} is not a readable outline: {cause}. Export it again, best as GeoJSON."
        ) from error
    except OSError as error:
        raise BedError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    if not with_area:
        raise BedError(
            f"{path.name} holds no shape with an area, apart from cells, tiles and TMA cores. "
            "Outline the bed as a polygon."
        )
    origin = qupath.made_from(exported) or origin_of(path, data)
    return Outline(
        path, with_area, "px" if slide else own_unit, origin, bool(exported), corrections
    )


def origin_of(path: Path, data: bytes) -> Origin:
    return Origin(path.name, hashlib.sha256(data).hexdigest())


def _parse(path: Path, data: bytes, slide: Slide | None) -> tuple[Iterable[Shape], Unit, Any]:
    """The last is the file's JSON, if this tool exported it."""
    if path.suffix.lower() in MASK_SUFFIXES:
        return masks.read_mask(path, slide), "mask px", None
    # Byte order marks and the zeros of UTF-16 may come before the first character.
    first = data.lstrip(b"\xef\xbb\xbf\xfe\xff\x00 \t\r\n")[:1]
    if not first:
        raise ValueError("it is empty")
    if first in b"[{":
        document = json.loads(data)
        if histomics.is_histomics(document):
            return histomics.read_histomics(document), "px", None
        return (
            qupath.read_geojson(document, slide),
            "px",
            document if qupath.is_own_export(document) else None,
        )
    if first != b"<":
        return tables.read_table(data.decode("utf-8-sig"), slide), "px", None
    root = ElementTree.fromstring(data.lstrip())
    match root.tag:
        case "ASAP_Annotations":
            return xml_outlines.read_asap(root), "px", None
        case "Annotations":
            return xml_outlines.read_aperio_layers(root), "px", None
        case "annotations":
            return xml_outlines.read_ndpa(root, slide), "µm", None
    raise ValueError(f"<{root.tag}> is not from ASAP, ImageScope, HALO or NDP.view")


def _within_limits(path: Path, shapes: Iterable[Shape]) -> tuple[Shape, ...]:
    kept = []
    vertices = polygons = 0
    for shape in shapes:
        vertices += shapely.get_num_coordinates(shape.area)
        polygons += len(polygons_of(shape.area))
        if vertices > MAX_VERTICES or polygons > MAX_POLYGONS:
            raise _too_large(path, f"{MAX_VERTICES:,} vertices or {MAX_POLYGONS:,} polygons")
        if not shape.area.is_empty:
            kept.append(shape)
    return tuple(kept)


def _too_large(path: Path, limit: str) -> BedError:
    return BedError(f"{path.name} has more than {limit}. Export the bed without cells or tiles.")
