"""The fingerprint under which 0.1.0 filed work, results and the slides that fitted a model."""

import hashlib
from pathlib import Path

from napari_weakstil.slide.fingerprint import samples_of

_WHOLE_BYTES = 8 * 2**20


def version_1_fingerprint(path: Path, summary: str | None) -> str:
    """`summary` is what the file's reader had to say about all of it."""
    size_bytes = path.stat().st_size
    digest = hashlib.sha256(f"{size_bytes} {summary or ''}".encode())
    with path.open("rb") as file:
        if size_bytes <= _WHOLE_BYTES or summary is None:
            return hashlib.file_digest(file, lambda: digest).hexdigest()
        digest.update(b"".join(samples_of(file, size_bytes)))
    return digest.hexdigest()
