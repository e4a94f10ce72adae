"""weakstil evaluate"""

from pathlib import Path
from typing import Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.output import failing_with_a_sentence, print_result, warn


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
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a report with plots.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Measure predictions against a reference, and compare methods."""
    from napari_weakstil.training.tables.predictions import read_predictions

    with failing_with_a_sentence():
        methods, left_out = read_predictions(
            tables, predicted, reference, fold_column, patient_column, scale
        )
        notes = list(dict.fromkeys(note for method in methods for note in method.notes))
        if len({tuple(sorted(method.reference)) for method in methods}) > 1:
            notes.append("The methods were not measured on the same slides.")
        warn("Left out", left_out)
        warn("Note", notes)
        for method in methods:
            fields = method.fields() | {"notes": notes, "left_out": left_out}
            print_result(fields, method.summary, as_json)
        if out:
            from napari_weakstil.training.report import write_report

            warn("Wrote", [str(write_report(out / "evaluation", methods, notes, left_out))])
