"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from napari_weakstil.model.presets import PRESETS
from napari_weakstil.model.spec import DEFAULT_MODEL, Tiling
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.training.tables.percents import Scale

Slides = Annotated[
    list[Path], typer.Argument(metavar="SLIDE...", help="Slides, pictures, folders or a study.")
]
Bed = Annotated[Path | None, typer.Option("--bed", metavar="FILE", help="The tumor bed's outline.")]
Beds = Annotated[
    Path | None,
    typer.Option("--beds", metavar="DIR", help="A folder of outlines, each named like its slide."),
]
WholeTissue = Annotated[
    bool, typer.Option("--whole-tissue", help="Take all tissue in place of a tumor bed.")
]
Classes = Annotated[
    list[str] | None,
    typer.Option(
        "--class", metavar="NAME", help="The outline's class that is the bed. Repeatable."
    ),
]
ExcludeClasses = Annotated[
    list[str] | None,
    typer.Option(
        "--exclude-class", metavar="NAME", help="A class to leave out of the bed. Repeatable."
    ),
]
Mpp = Annotated[
    float | None, typer.Option("--mpp", help="The pixel size in µm, in place of the file's own.")
]
ModelName = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME|FILE",
        help=f"A model file. By default the study's, or {DEFAULT_MODEL}.",
    ),
]
Cutoff = Annotated[
    float | None,
    typer.Option(
        "--cutoff",
        min=0,
        max=100,
        help=f"High is above this sTIL%. By default the study's, or {DEFAULT_CUTOFF_PERCENT:g}.",
    ),
]
Reader = Annotated[
    str | None,
    typer.Option("--reader", metavar="NAME", help="Whose work in a study. By default the lead's."),
]
StudyFolder = Annotated[
    Path | None,
    typer.Option("--study", metavar="DIR", help="The study of slides that lie outside it."),
]
ReportFolder = Annotated[
    Path | None, typer.Option("--out", metavar="DIR", help="Write a report with plots.")
]
EncoderName = Annotated[
    str | None,
    typer.Option(
        "--encoder",
        metavar="NAME",
        help="One from `weakstil models`, a model file, or a timm or Hugging Face name or folder. "
        f"For slides, by default a study's, or else {DEFAULT_MODEL}.",
    ),
]
Weights = Annotated[
    Path | None,
    typer.Option(
        "--weights",
        metavar="PATH",
        resolve_path=True,
        help="A named encoder's weights, in place of a download.",
    ),
]
TilingChoice = Annotated[
    Tiling, typer.Option("--tiling", help="For 224 px networks: quarter each tile, or shrink it.")
]
ScaleChoice = Annotated[
    Scale | None, typer.Option("--scale", help="Whether 0.2 is 0.2% or 20%, where it is unclear.")
]
Table = Annotated[
    Path | None, typer.Option("--table", metavar="CSV", help="Write one row for each slide.")
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        "--scheduler",
        metavar="ADDRESS",
        help="Run on this dask scheduler's workers; 'local' starts one for each GPU.",
    ),
]
Workers = Annotated[
    int | None, typer.Option("--workers", min=1, help="Run on this many local worker processes.")
]
Device = Annotated[str, typer.Option("--device", help="auto, cpu, mps, cuda or cuda:N.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line, and only that.")]
Screenshot = Annotated[
    Path | None,
    typer.Option("--screenshot", metavar="PNG", help="Score, save a picture of the window, exit."),
]


def anywhere(name_or_path: str) -> str:
    """A path made absolute, so that it holds on any worker; a name as it is."""
    is_path = Path(name_or_path).exists() and name_or_path.lower() not in (DEFAULT_MODEL, *PRESETS)
    return str(Path(name_or_path).absolute()) if is_path else name_or_path
