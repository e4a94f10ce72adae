"""A DICOM slide is a series of files, any of which opens all of it."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

_SERIES, _SHARED = 0x0020000E, 0x52009229
"""The tags of the series, and of what all frames share."""


def dicom_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[!.]*") if path.suffix.lower() == ".dcm"]


def largest_of_each_series(paths: Iterable[Path]) -> dict[Path, Path]:
    """For each file, the one that stands for its series. An unreadable file stands for itself."""
    largest: dict[str, Path] = {}
    by_size = sorted(paths, key=lambda path: (-path.stat().st_size, path))
    return {path: largest.setdefault(_series(path), path) for path in by_size}


def dicom_spacings(file: Path) -> dict[tuple[int, int], set[float]]:
    """What the levels of each size state, in the series of `file`."""
    spacings, series = defaultdict(set), _series(file)
    for path in {file, *dicom_files(file.parent)}:
        with suppress(AttributeError, LookupError, TypeError):
            if _series(path) == series and "VOLUME" in (header := _header(path, _SHARED)).ImageType:
                measures = header.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
                size = header.TotalPixelMatrixColumns, header.TotalPixelMatrixRows
                spacings[size].add(float(measures.PixelSpacing[0]))
    return spacings


def _series(path: Path) -> str:
    return str(getattr(_header(path, _SERIES), "SeriesInstanceUID", path))


def _header(path: Path, last_tag: int) -> Any:
    """None if it is unreadable. The per-frame data that comes later can be huge."""
    import pydicom

    try:
        with path.open("rb") as file:
            return pydicom.filereader.read_partial(file, lambda tag, *_: tag > last_tag)
    except (pydicom.errors.InvalidDicomError, OSError, ValueError, EOFError):
        return None
