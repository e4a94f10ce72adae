"""weakstil score"""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.batch import bed_source, run_batch
from napari_weakstil.cli.output import failing_with_a_sentence
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT

_DETAILS = "{bed_area_mm2:.2f} mm² · {tiles:,} tiles · {mpp:.4g} µm/px"


def score(
    slides: options.Slides,
    bed: options.Bed = None,
    beds: options.Beds = None,
    whole_tissue: options.WholeTissue = False,
    classes: options.Classes = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Write a report and its data for each slide, and scores.csv for several.",
        ),
    ] = None,
    nuclei: Annotated[
        bool, typer.Option("--nuclei", help="With --out, also list each nucleus in the bed.")
    ] = False,
    table: options.Table = None,
    cutoff: Annotated[
        float, typer.Option(min=0, max=100, help="High is above this sTIL%.")
    ] = DEFAULT_CUTOFF_PERCENT,
    model: options.ModelName = DEFAULT_MODEL,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    mpp: options.Mpp = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Score slides without a window. Run it again to resume."""
    if nuclei and not out:
        raise typer.BadParameter("--nuclei needs --out.")
    source = bed_source(bed, beds, whole_tissue, classes)
    from napari_weakstil.batch.jobs import ScoreJob
    from napari_weakstil.model.file import load_model
    from napari_weakstil.results.batch_table import ResultsTable
    from napari_weakstil.results.files import require_marks
    from napari_weakstil.study.pairing import expand_folders

    with failing_with_a_sentence():
        paths, loaded = expand_folders(slides), load_model(model)
        if nuclei:
            require_marks(loaded)
        tables = [ResultsTable(table, ScoreJob.columns)] if table else []
        if out and (paths != slides[:1] or (out / "scores.csv").exists()):
            tables.append(ResultsTable(out / "scores.csv", ScoreJob.columns, keeps_others=True))
    stems = Counter(path.stem.casefold() for path in paths)
    job = ScoreJob(
        source, mpp, device, loaded.sha256, options.anywhere(model), cutoff, out and out.absolute(),
        frozenset(stem for stem, count in stems.items() if count > 1), nuclei,
    )  # fmt: skip
    run_batch(job, paths, scheduler, workers, tables, _summary, as_json)


def _summary(fields: dict[str, Any]) -> str:
    lines = ["{verdict}", _DETAILS]
    if fields["stil_percent"] is not None:
        lines = [
            "sTIL {stil_percent:.1f}% · {verdict}",
            "Plain tile mean {tile_mean_percent:.1f}% · " + _DETAILS,
        ]
    if fields["lymphocytes_per_mm2"] is not None:
        lines.append("{lymphocytes_per_mm2:,.0f} lymphocytes a mm² of stroma")
    lines.append("Model {model} · for research only")
    return "\n  ".join([*(line.format_map(fields) for line in lines), *fields["notes"]])
