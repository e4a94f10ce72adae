"""Read a label table and match it to files. Whatever is not used is listed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from napari_weakstil.training.tables.names import FileIndex, has_barcode, patient_key
from napari_weakstil.training.tables.percents import Scale, read_percents
from napari_weakstil.training.tables.sheet import Row, column_key, read_sheet

_NO_VALUE = ("", "na", "nan", "none", "null", "unknown")


@dataclass(frozen=True)
class Columns:
    """None stands for the usual name, which a table may lack."""

    slide: str | None = None
    patient: str | None = None
    stil: str = "stil"
    stratum: str | None = None


@dataclass(frozen=True)
class Label:
    path: Path
    patient: str
    stil_percent: float
    stratum: str = ""


def read_labels(
    path: Path, files: Sequence[Path], columns: Columns, scale: Scale | None = None
) -> tuple[list[Label], list[str]]:
    """Return the labels in the order of `files`, and a sentence for each row or file left out."""
    names = columns.slide or "slide", columns.patient or "patient"
    known = {column_key(name) + ending for name in names for ending in ("", "id")}
    sheet = read_sheet(
        path,
        lambda keys: column_key(columns.stil) in keys and keys & known,
        f"a column '{columns.stil}' (--stil-column) beside '{names[0]}' (--slide-column) or "
        f"'{names[1]}' (--patient-column)",
    )
    slide, patient = (
        sheet.column(name) if given else sheet.find_usual(name)
        for name, given in zip(names, (columns.slide, columns.patient), strict=True)
    )
    stil = sheet.column(columns.stil)
    stratum = sheet.column(columns.stratum) if columns.stratum else None
    index, left_out = FileIndex(files), []
    claims: dict[Path, list[tuple[Row, Label]]] = defaultdict(list)
    mentioned: set[Path] = set()
    for row, percent in zip(sheet.rows, read_percents(sheet, stil, scale), strict=True):
        who = "" if column_key(row[patient]) in _NO_VALUE else row[patient]
        name = row[slide] or who
        named = index.named(name)
        paths = named or index.under_barcode(name)
        mentioned.update(paths)
        if not row.is_whole:
            problem = "it has more cells than the header; put a decimal comma in quotes"
        elif percent is None or not 0 <= percent <= 100:
            problem = f"'{row[stil]}' for '{name}' is not a score from 0 to 100%"
        elif not paths:
            problem = f"no file matches '{name}'"
        elif len(named) > 1 or (not named and any(len(index.namesakes(p)) > 1 for p in paths)):
            problem = f"'{name}' could be {' or '.join(map(str, index.namesakes(paths[0])))}"
        elif patient is not None and not who and not has_barcode(name):
            problem = f"'{name}' has no patient"
        else:
            for each in paths:
                # A barcode comes first, so that a slip in the table cannot split a patient.
                owner = each.name if has_barcode(each.name) else who or each.name
                label = Label(each, patient_key(owner), percent, row[stratum].casefold())
                claims[each].append((row, label))
            continue
        left_out.append(sheet.describe(row, problem))

    labels = []
    for file in files:
        if file not in mentioned:
            left_out.append(f"{file.name} has no row in {path.name}.")
        elif claims[file]:
            (first_row, first), *others = claims[file]
            if all(label == first for _, label in others):
                labels.append(first)
                repeats = f"it repeats row {first_row.number}, which is used for {file.name}"
                left_out += [sheet.describe(row, repeats) for row, _ in others]
            else:
                numbers = ", ".join(str(row.number) for row, _ in claims[file])
                left_out.append(f"{path.name}, rows {numbers}: they disagree about {file.name}.")
    return labels, left_out
