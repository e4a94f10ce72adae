"""Read folds from a file: a `fold` column, or ECTIL's train_fold_0, val_fold_0, test_fold_0, ..."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from napari_weakstil.errors import TableError
from napari_weakstil.training.folds import Fold, rotating_folds
from napari_weakstil.training.tables.labels import Columns, Label
from napari_weakstil.training.tables.names import FileIndex, patient_key
from napari_weakstil.training.tables.sheet import column_key, read_sheet

_ROLES = "train", "val", "test"
_MARKS = ("1", "1.0", "1,0", "true", "yes", "x")


def read_folds(
    path: Path, labels: Sequence[Label], columns: Columns
) -> tuple[list[Fold], list[Label], list[str]]:
    """Return the folds, the labels that are in them, and a sentence for each of the others."""
    names = [
        name
        for name in (columns.patient, columns.slide, "patient", "patient id", "slide", "slide id")
        if name
    ]
    sheet = read_sheet(
        path,
        lambda keys: (
            keys & set(map(column_key, names)) and keys & {"fold", "testfold0", "testfold1"}
        ),
        f"a column 'fold', or 'test_fold_0' and its kin, beside '{names[0]}' or '{names[1]}'",
    )
    name_column = next(found for name in names if (found := sheet.find(name)) is not None)
    patient_of = {label.path: label.patient for label in labels}
    index, known = FileIndex(list(patient_of)), set(patient_of.values())
    rows, left_out = [], []
    for row in sheet.rows:
        name = row[name_column]
        patients = known & {patient_key(name)} or {patient_of[each] for each in index.named(name)}
        rows += [(patient, row) for patient in patients]
        if not patients:
            left_out.append(sheet.describe(row, f"'{name}' has no labelled slide"))

    if (fold_column := sheet.find("fold")) is not None:
        groups = defaultdict(set)
        for patient, row in rows:
            if row[fold_column]:
                groups[row[fold_column].casefold()].add(patient)
        folds = rotating_folds({name: frozenset(groups[name]) for name in sorted(groups)})
    else:

        def marked(role: str, fold: str) -> frozenset[str]:
            column = sheet.column(f"{role}_fold_{fold}")
            return frozenset(patient for patient, row in rows if row[column].lower() in _MARKS)

        matches = (re.fullmatch(r"testfold(\d+)", column_key(cell)) for cell in sheet.header)
        folds = [Fold(m[1], *(marked(role, m[1]) for role in _ROLES)) for m in matches if m]
    _refuse_leaks(path, folds)
    assigned = {p for fold in folds for p in fold.training | fold.validation | fold.test}
    left_out += [
        f"{label.path.name} is in no fold of {path.name}."
        for label in labels
        if label.patient not in assigned
    ]
    return folds, [label for label in labels if label.patient in assigned], left_out


def _refuse_leaks(path: Path, folds: Sequence[Fold]) -> None:
    if not folds:
        raise TableError(f"{path.name} names none of the labelled slides. Check its names.")
    tested: frozenset[str] = frozenset()
    for fold in folds:
        twice = fold.test & (tested | fold.training | fold.validation)
        if twice := twice | (fold.training & fold.validation):
            raise TableError(
                f"{path.name} puts patient {min(twice)} in two places at once. A patient may have "
                "one role in a fold, and be tested in one fold."
            )
        tested |= fold.test
