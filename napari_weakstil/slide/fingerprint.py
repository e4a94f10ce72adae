"""Name a slide by its content. Saved work is filed under this name, so it must never change."""

import hashlib
from pathlib import Path

_WHOLE_BYTES = 8 * 2**20
_BLOCKS = 64
_BLOCK_BYTES = 16 * 2**10


def file_fingerprint(path: Path, summary: str | None) -> str:
    """A large file is sampled throughout, if a `summary` of all of it stands for the rest."""
    size_bytes = path.stat().st_size
    digest = hashlib.sha256(f"{size_bytes} {summary or ''}".encode())
    with path.open("rb") as file:
        if size_bytes <= _WHOLE_BYTES or summary is None:
            return hashlib.file_digest(file, lambda: digest).hexdigest()
        for block in range(_BLOCKS + 1):
            file.seek((size_bytes - _BLOCK_BYTES) * block // _BLOCKS)
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()


def folder_fingerprint(folder: Path) -> str:
    """From the names and sizes of a zarr array's chunks, and the middle of some."""
    paths = {
        path.relative_to(folder).as_posix(): path
        for path in folder.rglob("[0-9]*")
        if path.is_file()
    }
    digest, step = hashlib.sha256(), max(len(paths) // _BLOCKS, 1)
    for index, name in enumerate(sorted(paths)):
        size_bytes = paths[name].stat().st_size
        digest.update(f"{name} {size_bytes}".encode())
        if index % step == 0:
            with paths[name].open("rb") as file:
                file.seek(max(size_bytes - _BLOCK_BYTES, 0) // 2)
                digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()
