"""A DICOM slide is a series of files, any of which opens all of it."""

from collections.abc import Iterable
from pathlib import Path


def dicom_files(folder: Path) -> list[Path]:
    return [path for path in folder.glob("[!.]*") if path.suffix.lower() == ".dcm"]


def largest_of_each_series(paths: Iterable[Path]) -> dict[Path, Path]:
    """For each file, the one that stands for its series. An unreadable file stands for itself."""
    largest: dict[str, Path] = {}
    by_size = sorted(paths, key=lambda path: (-path.stat().st_size, path))
    return {path: largest.setdefault(_series(path), path) for path in by_size}


def _series(path: Path) -> str:
    import pydicom

    try:
        with path.open("rb") as file:
            # The series comes early in the header, and per-frame data after it can be huge.
            header = pydicom.filereader.read_partial(file, lambda tag, *_: tag > 0x0020000E)
        return str(header.SeriesInstanceUID)
    except (pydicom.errors.InvalidDicomError, OSError, ValueError, AttributeError, EOFError):
        return str(path)
