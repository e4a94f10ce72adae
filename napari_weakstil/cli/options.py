"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Slides = Annotated[list[Path], typer.Argument(metavar="SLIDE...", help="Slide files or pictures.")]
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
Mpp = Annotated[
    float | None, typer.Option("--mpp", help="The pixel size in µm, in place of the file's own.")
]
ModelName = Annotated[
    str,
    typer.Option("--model", metavar="NAME|FILE", help="A bundled model or a model file."),
]
Device = Annotated[str, typer.Option("--device", help="auto, cpu, mps, cuda or cuda:N.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line, and only that.")]
Screenshot = Annotated[
    Path | None,
    typer.Option("--screenshot", metavar="PNG", help="Score, save a picture of the window, exit."),
]
