"""weakstil score"""

from pathlib import Path
from typing import Annotated, Any

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.batch import chosen_cases, run_batch
from napari_weakstil.cli.output import class_words, failing_with_a_sentence
from napari_weakstil.plurals import count_of
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT

_DETAILS = "{bed_area_mm2:.2f} mm² · {tiles} · {mpp:.4g} µm/px"


def score(
    slides: options.Slides,
    bed: options.Bed = None,
    beds: options.Beds = None,
    whole_tissue: options.WholeTissue = False,
    classes: options.Classes = None,
    exclude_classes: options.ExcludeClasses = None,
    reader: options.Reader = None,
    study: options.StudyFolder = None,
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
    cutoff: options.Cutoff = None,
    model: options.ModelName = None,
    scheduler: options.Scheduler = None,
    workers: options.Workers = None,
    mpp: options.Mpp = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Score slides without a window, by default on the beds that it would show."""
    if nuclei and not out:
        raise typer.BadParameter("--nuclei needs --out.")
    with failing_with_a_sentence():
        entries, given = chosen_cases(
            slides, bed, beds, whole_tissue, classes, exclude_classes, mpp, reader, study
        )
        from napari_weakstil.batch.jobs import ScoreJob
        from napari_weakstil.model.file import load_model
        from napari_weakstil.results.batch_table import ResultsTable
        from napari_weakstil.results.files import require_marks
        from napari_weakstil.storage import require_writable
        from napari_weakstil.study.entries import shared_study
        from napari_weakstil.study.study import default_model

        shared = shared_study(entries)
        model = model or default_model(shared)
        if cutoff is None:
            cutoff = shared.settings.cutoff_percent if shared else DEFAULT_CUTOFF_PERCENT
        loaded = load_model(model)
        if nuclei:
            require_marks(loaded)
        if out:
            require_writable(out)
        tables = [ResultsTable(table, ScoreJob.columns)] if table else []
        is_one_slide = [each.path for each in entries] == [slides[0].absolute()]
        if out and (not is_one_slide or (out / "scores.csv").exists()):
            tables.append(ResultsTable(out / "scores.csv", ScoreJob.columns, keeps_others=True))
    job = ScoreJob(
        given,
        device,
        loaded.sha256,
        options.anywhere(model),
        cutoff,
        out and out.absolute(),
        nuclei,
    )
    run_batch(job, entries, slides, scheduler, workers, tables, _summary, as_json)


def _summary(fields: dict[str, Any]) -> str:
    lines = ["{verdict}", _DETAILS]
    if fields["stil_percent"] is not None:
        lines = [
            "sTIL {stil_percent:.1f}% · {verdict}",
            "Plain tile mean {tile_mean_percent:.1f}% · " + _DETAILS,
        ]
    if fields["lymphocytes_per_mm2"] is not None:
        lines.append("{lymphocytes_per_mm2:,.0f} lymphocytes a mm² of stroma")
    classes = class_words(fields["classes"])
    fields = fields | {
        "classes": f" ({classes})" if classes else "",
        "tiles": count_of(fields["tiles"], "tile"),
    }
    lines.append("Bed: {bed_source}{classes}")
    lines.append("Model {model}, on {provenance[device_name]} · for research only")
    return "\n  ".join([*(line.format_map(fields) for line in lines), *fields["notes"]])
