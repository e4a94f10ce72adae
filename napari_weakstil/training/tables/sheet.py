"""Find a table's header and rows in a CSV or xlsx file, however it was saved."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from napari_weakstil.errors import TableError

MAX_TABLE_BYTES = 50_000_000
MAX_ROWS = 100_000
MAX_COLUMNS = 1_000

_SEPARATORS = ",;\t|"
_MAX_ROWS_ABOVE_HEADER = 50
_SHOWN_COLUMNS = 12


def column_key(name: str) -> str:
    """`sTIL (%)` and `stil` are one name."""
    return re.sub(r"[\W_]", "", name.casefold())


@dataclass(frozen=True)
class Row:
    number: int
    """As a spreadsheet counts."""
    cells: list[str]
    is_whole: bool
    """False if it has more cells than the header, as a decimal comma between commas causes."""

    def __getitem__(self, column: int | None) -> str:
        return self.cells[column] if column is not None and column < len(self.cells) else ""


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    rows: list[Row]

    def find(self, name: str) -> int | None:
        same = [i for i, cell in enumerate(self.header) if column_key(cell) == column_key(name)]
        same = [i for i in same if self.header[i] == name] or same
        if len(same) > 1:
            raise TableError(f"{self.path.name} has several columns called '{name}'. Rename one.")
        return same[0] if same else None

    def find_usual(self, name: str) -> int | None:
        """`patient`, or else `patient_id`."""
        found = self.find(name)
        return self.find(f"{name} id") if found is None else found

    def column(self, name: str) -> int:
        if (found := self.find(name)) is None:
            raise _no_such_column(self.path, f"a column '{name}'", self.header)
        return found

    def describe(self, row: Row, problem: str) -> str:
        return f"{self.path.name}, row {row.number}: {problem}."


def read_sheet(path: Path, is_header: Callable[[set[str]], object], wanted: str) -> Sheet:
    """`is_header` gets the `column_key`s of a row; `wanted` says in words what it looks for."""
    found: list[Sheet] = []
    widest: list[str] = []
    try:
        for lines in _readings(path):
            numbered = enumerate(([cell.strip() for cell in line] for line in lines), 1)
            for _, cells in islice(numbered, _MAX_ROWS_ABOVE_HEADER):
                widest = max(widest, list(filter(None, cells)), key=len)
                if sum(map(bool, cells)) > 1 and is_header(set(map(column_key, cells))):
                    found.append(Sheet(path, cells, _rows(path, cells, numbered)))
                    break
    except OSError as error:
        raise TableError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise TableError(
            f"{path.name} is not in UTF-8, so names with accents could be mixed up. Save it as "
            "'CSV UTF-8' or as xlsx."
        ) from error
    except TableError:
        raise
    # A damaged workbook fails in any of zlib, the XML parser and openpyxl.
    except Exception as error:
        raise TableError(
            f"{path.name} is not a readable table. Save it as xlsx, or as CSV in UTF-8."
        ) from error
    found = [sheet for sheet in found if sheet.rows] or found
    if not found:
        raise _no_such_column(path, wanted, widest)
    if len(found) > 1 and path.suffix.lower() == ".xlsx":
        raise TableError(f"Several sheets of {path.name} have {wanted}. Keep one of them.")
    if not found[0].rows:
        raise TableError(f"{path.name} has no rows under its header. Check that it was saved.")
    return found[0]


def _rows(path: Path, header: list[str], lines: Iterator[tuple[int, list[str]]]) -> list[Row]:
    rows = []
    # Spreadsheets pad a table with empty rows, up to their own limit of about a million.
    for number, cells in islice(lines, 11 * MAX_ROWS):
        if path.suffix.lower() != ".xlsx" and _has_swallowed_rows(cells, len(header)):
            raise TableError(f"{path.name}, row {number}: a quote is not closed. Remove it.")
        if any(cells) and cells != header:
            rows.append(Row(number, cells, not any(cells[len(header) :])))
        if len(rows) > MAX_ROWS or len(cells) > MAX_COLUMNS:
            raise _too_large(path)
    if next(lines, None):
        raise _too_large(path)
    return rows


def _has_swallowed_rows(cells: list[str], columns: int) -> bool:
    later_lines = (line for cell in cells for line in cell.split("\n")[1:])
    return any(line.count(each) >= columns - 1 for line in later_lines for each in _SEPARATORS)


def _readings(path: Path) -> Iterator[Iterable[list[str]]]:
    """Each sheet of a workbook, or a text split by each of the usual separators."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise _too_large(path)
    data = path.read_bytes()
    if path.suffix.lower() != ".xlsx":
        text = data.decode("utf-8-sig")
        if "\0" in text:
            raise ValueError("not UTF-8 text")
        for separator in _SEPARATORS:
            lines = io.StringIO(text, newline=None)
            yield csv.reader(lines, delimiter=separator, skipinitialspace=True)
        return
    import openpyxl

    if sum(m.file_size for m in zipfile.ZipFile(io.BytesIO(data)).infolist()) > 4 * MAX_TABLE_BYTES:
        raise _too_large(path)
    for sheet in openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=True
    ).worksheets:
        # Some writers state a wrong extent, and rows beyond it would be lost.
        sheet.reset_dimensions()
        yield ([_as_shown(cell) for cell in row[:MAX_COLUMNS]] for row in sheet.iter_rows())


def _as_shown(cell: Any) -> str:
    """A cell that shows 20% holds 0.2, unless the sign in its format is only quoted."""
    if cell.value is None:
        return ""
    if cell.data_type == "n" and "%" in re.sub(r'"[^"]*"|\\.', "", cell.number_format):
        return f"{100 * cell.value:.10g}%"
    return str(cell.value)


def _too_large(path: Path) -> TableError:
    return TableError(
        f"{path.name} has more than {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or "
        f"{MAX_TABLE_BYTES // 10**6} MB. Save only the rows and columns that are needed."
    )


def _no_such_column(path: Path, wanted: str, header: list[str]) -> TableError:
    shown = ", ".join(cell[:40] for cell in header[:_SHOWN_COLUMNS]) or "none"
    return TableError(f"{path.name} lacks {wanted}. Its columns are: {shown}.")
