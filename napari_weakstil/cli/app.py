"""The commands, in the order of `--help`."""

import gc
import os
import sys

import typer

from napari_weakstil.cli.agreement import agreement
from napari_weakstil.cli.bed import bed
from napari_weakstil.cli.cache import cache
from napari_weakstil.cli.check import check
from napari_weakstil.cli.embed import embed
from napari_weakstil.cli.evaluate import evaluate
from napari_weakstil.cli.import_ectil import import_ectil
from napari_weakstil.cli.models import models
from napari_weakstil.cli.score import score
from napari_weakstil.cli.study import study
from napari_weakstil.cli.train import train
from napari_weakstil.cli.view import demo, view

_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_INTERRUPTED = 130

app = typer.Typer(
    help="Score stromal TILs on breast cancer H&E slides. For research only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (
    demo,
    view,
    score,
    embed,
    bed,
    train,
    evaluate,
    agreement,
    models,
    check,
    import_ectil,
    cache,
):
    app.command()(command)
app.add_typer(study, name="study")


def main() -> None:
    # Importing torch makes a million objects that last, and the collector would keep walking them.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        app(prog_name="weakstil")
    except SystemExit as stop:
        if stop.code == _INTERRUPTED:
            # Finished tiles and results are saved by now.
            # Python would wait for each thread to finish its batch.
            sys.stdout.flush()
            os._exit(_INTERRUPTED)
        gc.freeze()
        raise
