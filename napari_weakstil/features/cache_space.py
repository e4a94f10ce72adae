"""How much room the feature cache takes, and making more. Imports no torch."""

import os
import re
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from napari_weakstil.errors import StorageError
from napari_weakstil.storage import cache_folder

DEFAULT_LIMIT_GB = 20.0

# Nothing else is ever deleted, wherever WEAKSTIL_CACHE points.
_ENTRY_NAME = re.compile(r"[0-9a-f]{32}")
# A segment's name ends in its size, so that measuring the cache opens no file.
_SEGMENT_NAME = re.compile(r"[0-9a-f]{32}-(\d+)\.(zarr|partial)")
_ABANDONED_AFTER_S = 3600
_MAX_LEDGER_LINES = 200
# So that a full cache is not measured for every slide.
_SHARE_AFTER_CLEARING = 0.95


@dataclass(frozen=True, order=True)
class CacheEntry:
    """One slide's features from one encoder."""

    used_at: float
    size_bytes: int
    folder: Path


def features_folder() -> Path:
    return cache_folder() / "features"


def limit_bytes() -> float:
    text = os.environ.get("WEAKSTIL_CACHE_GB") or str(DEFAULT_LIMIT_GB)
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise StorageError(f"WEAKSTIL_CACHE_GB is '{text}'. Set it to a number of GB, such as 50.")
    return float(text) * 1e9


def cache_entries() -> list[CacheEntry]:
    """The one unused for longest comes first."""
    entries = []
    for folder in features_folder().glob("*"):
        # Another process may be deleting it.
        with suppress(OSError):
            if _ENTRY_NAME.fullmatch(folder.name):
                size_bytes = sum(int(match[1]) for match, _ in _segments(folder))
                entries.append(CacheEntry(folder.stat().st_mtime, size_bytes, folder))
    return sorted(entries)


def make_room(spared: Path, added_bytes: int) -> None:
    """Drop the entries unused for longest until the cache is within its limit.

    Measuring thousands of entries is slow, so a ledger says when that is due.
    """
    ledger, limit = features_folder() / ".ledger", limit_bytes()
    with suppress(OSError, ValueError):
        amounts = [*map(int, ledger.read_bytes().split()), added_bytes]
        if sum(amounts) <= limit and len(amounts) < _MAX_LEDGER_LINES:
            with ledger.open("a") as file:
                file.write(f"{added_bytes}\n")
            return
    entries = cache_entries()
    used_bytes = sum(entry.size_bytes for entry in entries)
    target_bytes = _SHARE_AFTER_CLEARING * limit if used_bytes > limit else limit
    for entry in entries:
        if used_bytes > target_bytes and entry.folder != spared:
            remove(entry)
            used_bytes -= entry.size_bytes
    with suppress(OSError):
        ledger.write_text(f"{used_bytes}\n")


def remove(entry: CacheEntry) -> None:
    """What a running process is writing is left to it."""
    with suppress(OSError):
        for match, path in _segments(entry.folder):
            if match[2] == "zarr" or time.time() - path.stat().st_mtime > _ABANDONED_AFTER_S:
                shutil.rmtree(path, ignore_errors=True)
        entry.folder.rmdir()


def _segments(folder: Path) -> list[tuple[re.Match[str], Path]]:
    return [(m, path) for path in folder.iterdir() if (m := _SEGMENT_NAME.fullmatch(path.name))]
