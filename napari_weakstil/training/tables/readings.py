"""Read a table that has one reading a row."""

from collections import defaultdict
from pathlib import Path

from napari_weakstil.errors import TableError
from napari_weakstil.plurals import count_of
from napari_weakstil.study.settings import MODEL_AS_READER, reader_key
from napari_weakstil.training.agreement.readings import Readings
from napari_weakstil.training.tables.percents import Scale, read_percents
from napari_weakstil.training.tables.sheet import Row, column_key, read_sheet

_NO_SCORE = ("", "na", "nan", "none", "null", "notassessable", "notevaluable")
_SHOWN_ROWS = 10


def read_readings(
    path: Path, slide: str = "slide", reader: str = "reader", stil: str = "stil",
    scale: Scale | None = None,
) -> Readings:  # fmt: skip
    """The arguments name its columns. A reader called `model` is not counted among the readers."""

    def is_header(keys: set[str]) -> bool:
        named = ({column_key(name), column_key(name) + "id"} & keys for name in (slide, reader))
        return all(named) and column_key(stil) in keys

    sheet = read_sheet(
        path,
        is_header,
        f"the columns '{slide}', '{reader}' and '{stil}' (--slide-column, --reader-column, "
        "--stil-column), with one reading a row",
    )
    slides, readers, scores = sheet.find_usual(slide), sheet.find_usual(reader), sheet.column(stil)
    spellings: dict[tuple[int | None, str], str] = {}
    given: dict[tuple[str, str], dict[float, Row]] = defaultdict(dict)
    left_out, empty = [], 0
    percents_read = read_percents(sheet, scores, scale, by=readers)
    for row, percent in zip(sheet.rows, percents_read, strict=True):
        if not row.is_whole:
            left_out.append(sheet.describe(row, "it has more cells than the header"))
        elif percent is None and column_key(row[scores]) in _NO_SCORE:
            empty += 1
        elif percent is None or not 0 <= percent <= 100:
            left_out.append(sheet.describe(row, f"'{row[scores]}' is not a score from 0 to 100%"))
        elif not row[slides] or not row[readers]:
            left_out.append(sheet.describe(row, "it lacks its slide or its reader"))
        else:
            what, who = (
                spellings.setdefault((c, reader_key(row[c])), row[c]) for c in (slides, readers)
            )
            given[what, who][percent] = row
    for (what, who), rows in given.items():
        if len(rows) > 1:
            numbers = " and ".join(str(row.number) for row in rows.values())
            raise TableError(
                f"{path.name}, rows {numbers}: {who} has several scores for {what}. Keep one, or "
                "give each round's reader another name."
            )
    percents = {key: next(iter(rows)) for key, rows in given.items()}
    by_model = [key for key in percents if reader_key(key[1]) == MODEL_AS_READER]
    model = {key[0]: percents.pop(key) for key in by_model}
    notes = [f"Left out: {each}" for each in left_out[:_SHOWN_ROWS]]
    if len(left_out) > _SHOWN_ROWS:
        notes.append(f"More such rows left out: {len(left_out) - _SHOWN_ROWS:,}.")
    if empty:
        notes.append(
            f"{count_of(empty, 'row has', 'rows have')} no score, which counts as not read."
        )
    return Readings.of(percents, model, f"The scores in {path.name}.", tuple(notes))
