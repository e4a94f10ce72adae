"""Where files go, and how they are written so that a crash leaves no half of one."""

import csv
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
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
        raise _cannot_write(path, error) from error
    finally:
        with suppress(OSError):
            temporary.unlink()


@contextmanager
def writing_together(folder: Path, outdated: Iterable[Path] = ()) -> Iterator[Path]:
    """Yield an empty folder, whose files all move into `folder` at the end, or else none.

    Files that belong together must never come from two runs, so the `outdated` go then too.
    """
    new, old = (folder / f".{uuid.uuid4().hex}" for _ in range(2))
    try:
        new.mkdir(parents=True)
        old.mkdir()
        yield new
        written = (path for path in new.rglob("*") if path.is_file())
        arrivals = [(path, folder / path.relative_to(new)) for path in written]
        leaving = {path for path in [*outdated, *dict(arrivals).values()] if path.exists()}
        if blocking := [path.name for path in leaving if path.is_dir()]:
            raise OSError(f"{blocking[0]} in it is a folder")
        with ExitStack() as undo:
            departures = [(path, old / str(number)) for number, path in enumerate(leaving)]
            for source, target in departures + arrivals:
                target.parent.mkdir(parents=True, exist_ok=True)
                source.replace(target)
                undo.callback(target.replace, source)
            undo.pop_all()
        shutil.rmtree(old, ignore_errors=True)
    except OSError as error:
        raise _cannot_write(folder, error) from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
        with suppress(OSError):
            old.rmdir()


def require_writable(folder: Path) -> None:
    """Before long work. It leaves nothing behind, not even the folder."""
    try:
        nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise _cannot_write(folder, error) from error


def _cannot_write(path: Path, error: OSError) -> StorageError:
    return StorageError(
        f"Cannot write {path}: {error.strerror or error}. Free some space or choose another folder."
    )


def with_missing_suffix(typed: str, suffix: str) -> Path:
    """Complete a bare name, unless that would replace a file that no dialog has asked about."""
    completed = Path(typed + suffix)
    return Path(typed) if Path(typed).suffix or completed.exists() else completed


def write_bytes(path: Path, data: bytes) -> None:
    with writing(path) as temporary:
        temporary.write_bytes(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="replace"))


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """For spreadsheets: with the byte order mark, Excel reads accents right."""
    with (
        writing(path) as temporary,
        temporary.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
    ):
        csv.writer(file).writerows([header, *(map(_spreadsheet_cell, row) for row in rows)])


def _spreadsheet_cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 4)
    value = " ".join(value) if isinstance(value, list) else value
    # A spreadsheet would run text that begins like this as a formula.
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
