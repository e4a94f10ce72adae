"""weakstil score"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.batch import BedSource, for_each_slide
from napari_weakstil.cli.output import failing_with_a_sentence, print_result, progress_bar
from napari_weakstil.model.spec import DEFAULT_MODEL

if TYPE_CHECKING:
    from napari_weakstil.scoring.score import SlideScore


def score(
    slides: options.Slides,
    bed: options.Bed = None,
    beds: options.Beds = None,
    whole_tissue: options.WholeTissue = False,
    classes: options.Classes = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a report and its data for each slide."),
    ] = None,
    cutoff: Annotated[float, typer.Option(min=0, max=100, help="High is above this sTIL%.")] = 20,
    model: options.ModelName = DEFAULT_MODEL,
    mpp: options.Mpp = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Score slides without a window."""
    source = BedSource(bed, beds, whole_tissue, classes)
    from napari_weakstil.cohort.work import WorkFile
    from napari_weakstil.model.file import load_model
    from napari_weakstil.scoring.api import score_slide
    from napari_weakstil.scoring.export import result_fields, write_results
    from napari_weakstil.slide.opening import open_slide

    with failing_with_a_sentence():
        loaded = load_model(model)

    def score_one(path: Path) -> None:
        slide = open_slide(path, mpp)
        with progress_bar(path.name) as show:
            result = score_slide(
                slide,
                source.bed_for(slide),
                model=loaded,
                device=device,
                on_progress=lambda progress: show(progress.done_tiles, progress.total_tiles),
            )
        if out:
            work = WorkFile(slide).load()
            write_results(result, out, cutoff, work.reading.findings() if work else None)
        fields = result_fields(result, cutoff) | {"slide": str(path)}
        print_result(fields, _summary(result, cutoff), as_json)

    for_each_slide(slides, score_one, as_json)


def _summary(result: "SlideScore", cutoff: float) -> str:
    lines = [
        f"{result.slide.path.name}: sTIL {result.stil_percent:.1f}%, "
        f"{result.category(cutoff)} at a cut-off of > {cutoff:g}%",
        f"Plain tile mean {result.tile_mean_percent:.1f}% · {result.bed_area_mm2:.2f} mm² · "
        f"{result.tiles:,} tiles · {result.slide.mpp:.4g} µm/px",
        f"Model {result.model.card.name} · for research only",
        *result.notes(cutoff),
    ]
    return "\n  ".join(lines)
