"""weakstil embed"""

import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.batch import BedSource, for_each_slide
from napari_weakstil.cli.output import failing_with_a_sentence, print_result, progress_bar
from napari_weakstil.model.spec import DEFAULT_MODEL


def embed(
    slides: options.Slides,
    encoder: Annotated[
        str,
        typer.Option(metavar="NAME|FILE", help="An encoder, or the model whose encoder to use."),
    ] = DEFAULT_MODEL,
    bed: options.Bed = None,
    beds: options.Beds = None,
    whole_tissue: options.WholeTissue = False,
    classes: options.Classes = None,
    mpp: options.Mpp = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Fill the feature cache ahead of time, so that these slides score at once."""
    source = BedSource(bed, beds, whole_tissue, classes)
    from napari_weakstil.model.devices import choose_device
    from napari_weakstil.model.file import load_encoder
    from napari_weakstil.scoring.api import embed_slide
    from napari_weakstil.scoring.pipeline import warm_up
    from napari_weakstil.slide.opening import open_slide

    with failing_with_a_sentence():
        chosen, loaded = choose_device(device), load_encoder(encoder)
        warm_up(loaded, chosen)

    def embed_one(path: Path) -> None:
        started_at = time.perf_counter()
        slide = open_slide(path, mpp)
        with progress_bar(path.name) as show:
            summary = embed_slide(slide, source.bed_for(slide), loaded, chosen, show)
        seconds = time.perf_counter() - started_at
        print_result(
            {"slide": str(path), **asdict(summary), "seconds": seconds},
            f"{path.name}: {summary.tiles:,} tiles, {summary.embedded_tiles:,} new, "
            f"{summary.unreadable_tiles:,} damaged, in {seconds:.1f} s",
            as_json,
        )

    for_each_slide(slides, embed_one, as_json)
