"""Outlines in .gz and .zip files, as QuPath exports them."""

import gzip
import io
import zipfile
from contextlib import suppress
from pathlib import Path, PurePath

PACKED_SUFFIXES = (".gz", ".zip")


def inner_name(path: Path) -> PurePath:
    """The name of what it holds. Only a zip that is named without a second suffix is opened."""
    inner = PurePath(path.stem)
    if path.suffix.lower() == ".zip" and not inner.suffix.lower().endswith(("json", "xml")):
        with suppress(OSError, ValueError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
            return PurePath(path.stem + PurePath(_sole_member(archive).filename).suffix)
    return inner


def unpacked(data: bytes, max_bytes: int) -> bytes:
    """At most `max_bytes` of what it holds. Data that is not packed comes back as it is."""
    if data.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=io.BytesIO(data)).read(max_bytes)
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        return archive.open(_sole_member(archive)).read(max_bytes)
    return data


def _sole_member(archive: zipfile.ZipFile) -> zipfile.ZipInfo:
    # macOS adds hidden files of its own.
    files = [
        each
        for each in archive.infolist()
        if not each.is_dir() and not PurePath(each.filename).name.startswith(".")
    ]
    if len(files) != 1:
        raise ValueError(f"it is a zip of {len(files)} files, not of one outline")
    return files[0]
