"""Where files go, and how they are written so that a crash leaves no half of one."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from napari_weakstil.errors import StorageError

APP_NAME = "napari-weakstil"


def cache_folder() -> Path:
    """Holds only what can be computed or fetched again."""
    return Path(os.environ.get("WEAKSTIL_CACHE") or platformdirs.user_cache_dir(APP_NAME))


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once it is written whole."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise StorageError(
            f"Cannot write {path}: {error.strerror or error}. Free some space or choose "
            "another folder."
        ) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


def with_missing_suffix(typed: str, suffix: str) -> Path:
    """Complete a bare name, unless that would replace a file that no dialog has asked about."""
    completed = Path(typed + suffix)
    return Path(typed) if Path(typed).suffix or completed.exists() else completed


def write_text(path: Path, text: str) -> None:
    with writing(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
