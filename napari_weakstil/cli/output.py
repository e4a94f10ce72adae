"""Results go to standard output; progress and failures to standard error."""

import errno
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import typer

from napari_weakstil.errors import WeakstilError


def print_result(fields: dict[str, Any], text: str, as_json: bool) -> None:
    # Output that is piped on Windows has a legacy encoding, which lacks most scripts.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        typer.echo(json.dumps(fields) if as_json else text)
    except OSError as error:
        # Windows has the second for a closed pipe.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise
        # Whoever read the output has gone, as `head` does. The files are still wanted.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def class_words(used: Mapping[str, Sequence[str]]) -> str:
    """For the fields of a `ClassUse`."""
    roles = {"bed": "", "left_out": "left out: ", "ignored": "ignored: "}
    return "; ".join(words + ", ".join(used[role]) for role, words in roles.items() if used[role])


def warn(kind: str, sentences: Iterable[str]) -> None:
    for sentence in sentences:
        typer.echo(f"{kind}: {sentence}", err=True)


@contextmanager
def failing_with_a_sentence() -> Iterator[None]:
    try:
        yield
    except WeakstilError as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None


@contextmanager
def progress_bar(name: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a function of the steps done and due."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(name, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
