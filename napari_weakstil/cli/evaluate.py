"""weakstil evaluate"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.output import failing_with_a_sentence, print_result, warn
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.storage import require_writable, writing_together


def evaluate(
    tables: Annotated[list[Path], typer.Argument(metavar="TABLE...", help="CSV or xlsx files.")],
    predicted: Annotated[
        list[str], typer.Option(metavar="COLUMN", help="A method's scores. Repeat it to compare.")
    ],
    reference: Annotated[str, typer.Option(metavar="COLUMN", help="The pathologist's scores.")],
    fold_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="In place of 'fold'.")
    ] = None,
    patient_column: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="In place of 'patient'.")
    ] = None,
    scale: options.ScaleChoice = None,
    cutoff: Annotated[
        float, typer.Option(min=0, max=100, help="For the AUC: high is above this sTIL%.")
    ] = DEFAULT_CUTOFF_PERCENT,
    out: options.ReportFolder = None,
    as_json: options.Json = False,
) -> None:
    """Measure predictions against a reference, and compare methods."""
    from napari_weakstil.training.tables.predictions import read_predictions

    with failing_with_a_sentence():
        if out:
            require_writable(out)
        methods, left_out = read_predictions(
            tables, predicted, reference, fold_column, patient_column, scale
        )
        methods = [replace(method, cutoff_percent=cutoff) for method in methods]
        notes = list(dict.fromkeys(note for method in methods for note in method.notes))
        if len({tuple(sorted(method.reference)) for method in methods}) > 1:
            notes.append("The methods were not measured on the same slides.")
        warn("Left out", left_out)
        warn("Note", notes)
        for method in methods:
            fields = method.fields() | {"notes": notes, "left_out": left_out}
            print_result(fields, method.summary, as_json)
        if out:
            from napari_weakstil.training.report import earlier_plots, write_report

            with writing_together(out, earlier_plots(out / "evaluation")) as new:
                write_report(new / "evaluation", methods, notes, left_out)
            warn("Wrote", [str(out / "evaluation.html")])
