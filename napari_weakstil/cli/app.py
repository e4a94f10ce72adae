"""The commands, in the order of `--help`."""

import typer

from napari_weakstil.cli.agreement import agreement
from napari_weakstil.cli.bed import bed
from napari_weakstil.cli.cache import cache
from napari_weakstil.cli.embed import embed
from napari_weakstil.cli.evaluate import evaluate
from napari_weakstil.cli.import_ectil import import_ectil
from napari_weakstil.cli.models import models
from napari_weakstil.cli.score import score
from napari_weakstil.cli.study import study
from napari_weakstil.cli.train import train
from napari_weakstil.cli.view import demo, view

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
    import_ectil,
    cache,
):
    app.command()(command)
app.add_typer(study, name="study")
