"""weakstil agreement"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.output import failing_with_a_sentence, print_result, progress_bar, warn
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT

if TYPE_CHECKING:
    from napari_weakstil.batch.study_readings import StudyReadings
    from napari_weakstil.study.study import Study


def _column(text: str) -> Any:
    return typer.Option(metavar="COLUMN", help=text, rich_help_panel="For a table")


def agreement(
    source: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE|STUDY", help="A study, or a table with slide, reader and stil columns."
        ),
    ],
    cutoffs: Annotated[
        list[float] | None,
        typer.Option(
            "--cutoff", min=0, max=100, help="For kappa; the first is the main one. Repeatable."
        ),
    ] = None,
    out: options.ReportFolder = None,
    slide_column: Annotated[str, _column("The slides.")] = "slide",
    reader_column: Annotated[str, _column("The readers.")] = "reader",
    stil_column: Annotated[str, _column("The scores.")] = "stil",
    scale: options.ScaleChoice = None,
    device: options.Device = "auto",
    as_json: options.Json = False,
) -> None:
    """Measure how far readers agree with each other, and the model with them."""
    from napari_weakstil.study.study import open_study
    from napari_weakstil.training.agreement.analysis import OTHER_CUTOFFS_PERCENT, Agreement
    from napari_weakstil.training.tables.readings import read_readings

    with failing_with_a_sentence():
        if source.is_dir():
            study = open_study(source)
            gathered, main = _gathered(study, device), study.settings.cutoff_percent
            readings, overlaps = gathered.readings(), gathered.overlaps
        else:
            readings = read_readings(source, slide_column, reader_column, stil_column, scale)
            main, overlaps = DEFAULT_CUTOFF_PERCENT, []
        chosen = list(dict.fromkeys(cutoffs or [main, *OTHER_CUTOFFS_PERCENT]))
        result = Agreement(readings, chosen, overlaps)
        warn("Note", result.notes)
        print_result(result.fields(), result.summary, as_json)
        if out:
            from napari_weakstil.training.agreement.report import write_agreement

            warn("Wrote", [str(write_agreement(out, result))])


def _gathered(study: "Study", device: str) -> "StudyReadings":
    from napari_weakstil.batch.outcomes import Pass
    from napari_weakstil.batch.study_readings import StudyReadings
    from napari_weakstil.model.file import load_model
    from napari_weakstil.study.entries import study_entries

    entries = study_entries(study) if study.slides_folder else []
    gathered = StudyReadings(study, study.settings.readers)
    with progress_bar("Scoring") as show:
        model, readers = load_model(study.model), study.settings.readers
        for outcomes in Pass(entries, model, device, readers, on_progress=show).slides():
            gathered.add(outcomes)
    return gathered
