"""Read tables of predictions beside a reference."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from napari_weakstil.errors import TableError
from napari_weakstil.training.evaluation import Predictions
from napari_weakstil.training.tables.names import has_barcode, patient_key
from napari_weakstil.training.tables.percents import Scale, read_percents
from napari_weakstil.training.tables.sheet import Row, Sheet, column_key, read_sheet

_MIN_CASES = 2
_MAX_FOLDS = 20
_SUMMARY_ROWS = ("total", "sum", "mean", "average", "median", "sd")


def read_predictions(
    paths: Sequence[Path],
    predicted: Sequence[str],
    reference: str,
    fold: str | None = None,
    patient: str | None = None,
    scale: Scale | None = None,
) -> tuple[list[Predictions], list[str]]:
    """One method for each table and each `predicted` column that it has, and what is left out."""
    wanted = set(map(column_key, predicted))
    sheets = [
        read_sheet(
            path,
            lambda keys: column_key(reference) in keys and keys & wanted,
            f"the columns '{predicted[0]}' and '{reference}'",
        )
        for path in paths
    ]
    for name in predicted:
        if all(sheet.find(name) is None for sheet in sheets):
            sheets[0].column(name)
    methods = []
    left_out: list[str] = []
    for sheet in sheets:
        folds = sheet.column(fold) if fold else sheet.find("fold")
        patients = sheet.column(patient) if patient else sheet.find_usual("patient")
        for name in (name for name in predicted if sheet.find(name) is not None):
            cases = _cases(sheet, name, reference, scale, left_out)
            rows = [row for row, _ in cases]
            method = Predictions(
                name if len(sheets) == 1 else f"{sheet.path}: {name}",
                predicted=np.array([pair[0] for _, pair in cases]),
                reference=np.array([pair[1] for _, pair in cases]),
                patients=np.array([_patient(row, patients) for row in rows]),
                folds=None if folds is None else np.array([row[folds] or "none" for row in rows]),
            )
            if method.folds is not None and len(set(method.folds)) > _MAX_FOLDS:
                raise TableError(
                    f"{sheet.path.name} has more than {_MAX_FOLDS} folds. Rename its fold column "
                    "to evaluate the pooled rows."
                )
            methods.append(method)
    return methods, list(dict.fromkeys(left_out))


def _cases(
    sheet: Sheet, predicted: str, reference: str, scale: Scale | None, left_out: list[str]
) -> list[tuple[Row, tuple[float, float]]]:
    columns = sheet.column(predicted), sheet.column(reference)
    percents = [read_percents(sheet, column, scale) for column in columns]
    slide, cases = sheet.find_usual("slide"), []
    seen = Counter[tuple[str, ...]]()
    named = Counter({tuple(row.cells): row[slide] for row in sheet.rows if row[slide]}.values())
    if twice := [name for name, count in named.items() if count > 1]:
        raise TableError(
            f"{sheet.path.name} has differing rows for slide {min(twice)}. Give each reader or "
            "method a column, and each slide one row."
        )
    for row, prediction, truth in zip(sheet.rows, *percents, strict=True):
        seen[tuple(row.cells)] += 1
        if not row.is_whole:
            left_out.append(sheet.describe(row, "it has more cells than the header"))
        elif column_key(next(filter(None, row.cells))) in _SUMMARY_ROWS:
            left_out.append(sheet.describe(row, "it sums up the others"))
        elif truth is None or not 0 <= truth <= 100:
            left_out.append(sheet.describe(row, f"'{row[columns[1]]}' is no score in {reference}"))
        elif prediction is None:
            left_out.append(sheet.describe(row, f"'{row[columns[0]]}' is no score in {predicted}"))
        elif row[slide] and seen[tuple(row.cells)] > 1:
            left_out.append(sheet.describe(row, f"it repeats a row for {row[slide]}"))
        else:
            cases.append((row, (prediction, truth)))
    if len(cases) < _MIN_CASES:
        raise TableError(
            f"{sheet.path.name} has fewer than {_MIN_CASES} rows with a score in both "
            f"'{predicted}' and '{reference}'. Check the columns."
        )
    return cases


def _patient(row: Row, column: int | None) -> str:
    name = row[column] or next(filter(has_barcode, row.cells), "")
    return patient_key(name) if name else f"row {row.number}"
