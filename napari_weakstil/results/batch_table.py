"""A batch's table, with one row a slide."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from napari_weakstil.errors import StorageError
from napari_weakstil.storage import require_writable, write_csv


class ResultsTable:
    """Made before the batch, so that a wrong path is refused before any work is done."""

    def __init__(self, path: Path, columns: Sequence[str], keeps_others: bool = False) -> None:
        self._path, self.keeps_others = path, keeps_others
        self._header = ["slide", *columns, "error", "path"]
        if path.suffix.lower() != ".csv":
            raise StorageError(f"The table is a CSV file. End its name in .csv, not {path.name}.")
        if path.is_dir():
            raise StorageError(f"{path} is a folder. Give the table another name.")
        require_writable(path.parent)
        self._earlier_rows()

    def write(self, results: Sequence[dict[str, Any]]) -> None:
        """With `keeps_others`, the rows of slides that were not run again stay."""
        rows: dict[str, list[Any]] = {}
        if self.keeps_others:
            rows = {
                row["path"]: [row.get(name) for name in self._header]
                for row in self._earlier_rows()
            }
        for result in results:
            rows[result["path"]] = [result.get(name) for name in self._header]
        write_csv(self._path, self._header, rows.values())

    def _earlier_rows(self) -> list[dict[str, str]]:
        if not self._path.is_file():
            return []
        with self._path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            header = file.readline().strip().split(",")
            # New columns are added before the last two, so an earlier release's table fits.
            is_ours = header[:-2] == self._header[: len(header) - 2] and len(header) > 3
            if header != [""] and not (is_ours and header[-2:] == self._header[-2:]):
                raise StorageError(
                    f"{self._path} is not a table that this command wrote, and would be lost. "
                    "Move it, or write elsewhere."
                )
            return list(csv.DictReader(file, header))
