"""The commands, in the order of `--help`."""

import typer

from napari_weakstil.cli.bed import bed
from napari_weakstil.cli.embed import embed
from napari_weakstil.cli.models import models
from napari_weakstil.cli.score import score
from napari_weakstil.cli.view import demo, view

app = typer.Typer(
    help="Score stromal TILs on breast cancer H&E slides. For research only.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (demo, view, score, embed, bed, models):
    app.command()(command)
