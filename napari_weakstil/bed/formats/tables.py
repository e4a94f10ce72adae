"""Vertex tables: the Kather lab's and Slideflow's, from QuPath, and napari's."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from shapely.affinity import translate

from napari_weakstil.bed.class_names import UNCLASSIFIED, class_key, class_of
from napari_weakstil.bed.geometry import ellipse_in, ring_area
from napari_weakstil.bed.outline import Shape
from napari_weakstil.slide.base import Slide

_HEADER = re.compile(r"\b(x_base|y_base|axis-0|axis-1)[\"' ]*([,;\t|])", re.IGNORECASE)

_Row = dict[str, str]


def read_table(text: str, slide: Slide | None) -> Iterator[Shape]:
    origin = slide.scan_origin_px if slide else (0, 0)
    for section in _sections(text):
        if "x_base" in section[0]:
            rows_of_name = Counter(class_key(row.get("roi_name", "")) for row in section)
            for _, alike in groupby(section, _polygon_key):
                rows = list(alike)
                # It would be skipped as a point, and the polygon would lose a corner.
                if len(rows) < min(3, rows_of_name[class_key(rows[0].get("roi_name", ""))]):
                    raise ValueError(f"line {rows[0]['#']} has another label than its polygon")
                area = ring_area([_numbers(row, "x_base", "y_base") for row in rows])
                label = class_of(rows[0].get("label"), rows[0].get("roi_name"))
                yield Shape(translate(area, *origin), label)
        else:
            yield from _napari_shapes(section)


def _polygon_key(row: _Row) -> list[str]:
    return [class_key(row.get(name, "")) for name in ("roi_name", "label")]


def _napari_shapes(section: list[_Row]) -> Iterator[Shape]:
    *_, y_axis, x_axis = (name for name in section[0] if name.startswith("axis-"))
    for (_, kind), rows in groupby(section, lambda row: (row["index"], row["shape-type"].lower())):
        vertices = [_numbers(row, x_axis, y_axis) for row in rows]
        if kind in ("polygon", "rectangle", "ellipse"):
            yield Shape((ellipse_in if kind == "ellipse" else ring_area)(vertices), UNCLASSIFIED)
        elif kind not in ("line", "path"):
            raise ValueError(f"'{kind}' is not one of napari's kinds of shape")


def _sections(text: str) -> list[list[_Row]]:
    """The rows under each header: the Kather lab repeats it before every polygon."""
    header = _HEADER.search(text)
    if not header:
        raise ValueError("it has neither X_base and Y_base columns nor napari's axis columns")
    sections: list[list[_Row]] = []
    names: list[str] = []
    table = csv.reader(text.splitlines(), delimiter=header[2], skipinitialspace=True)
    for row in table:
        cells = [cell.strip() for cell in row]
        if header[1].lower() in (cell.lower() for cell in cells):
            names = [cell.lower() for cell in cells]
            sections.append([])
        elif names and any(cells):
            if (len(cells) < len(names) and any(names[len(cells) :])) or any(cells[len(names) :]):
                raise ValueError(f"line {table.line_num} does not have the header's columns")
            sections[-1].append(dict(zip(names, cells, strict=False)) | {"#": str(table.line_num)})
    return [section for section in sections if section]


def _numbers(row: _Row, *names: str) -> list[float]:
    for name in names:
        # Both a thousands separator and a decimal comma are written like this.
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", row[name]):
            raise ValueError(f"'{row[name]}' on line {row['#']} is ambiguous; use a decimal point")
    try:
        return [float(row[name].replace(",", ".")) for name in names]
    except ValueError:
        raise ValueError(f"line {row['#']} has no number in {' and '.join(names)}") from None
