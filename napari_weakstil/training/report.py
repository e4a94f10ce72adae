"""Write an evaluation as one page, with its plots and figures beside it."""

import base64
import io
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from napari_weakstil.results.pages import template
from napari_weakstil.storage import write_bytes, write_text
from napari_weakstil.training.evaluation import FIGURES, Predictions
from napari_weakstil.training.plots import method_figure

REPORT_FORMAT_VERSION = 1

Table = list[list[str]]
"""The first row is the header."""


@dataclass(frozen=True)
class Section:
    heading: str
    table: Table
    plot: str = ""
    """From `write_plot`."""


def write_plot(path: Path, figure: Figure) -> str:
    """Return it as base64 too, for a page."""
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    write_bytes(path, picture.getvalue())
    return base64.b64encode(picture.getvalue()).decode()


def write_page(
    path: Path,
    preface: str,
    notes: Sequence[str],
    sections: Sequence[Section],
    left_out: Sequence[str] = (),
) -> None:
    page = template(__package__, "report.html.jinja").render(
        title=path.stem.capitalize(),
        preface=preface,
        notes=notes,
        sections=sections,
        left_out=left_out,
    )
    write_text(path, page)


def earlier_plots(stem: Path) -> list[Path]:
    """Those that `write_report` has written."""
    return [
        path for path in stem.parent.glob(f"{stem.name}.*.png") if path.suffixes[0][1:].isdigit()
    ]


def write_report(
    stem: Path,
    methods: Sequence[Predictions],
    notes: Sequence[str],
    left_out: Sequence[str],
    tables: dict[str, Table] | None = None,
    more_fields: dict[str, Any] | None = None,
) -> None:
    """Write `stem`.html, .json and a .png for each method. `tables` are by heading."""
    sections = [Section("All methods", comparison_table(methods))]
    for number, method in enumerate(methods, 1):
        plot = write_plot(stem.with_suffix(f".{number}.png"), method_figure(method))
        sections.append(Section(method.method, fold_table(method), plot))
    sections += [Section(*each) for each in (tables or {}).items()]
    fields = {
        "format_version": REPORT_FORMAT_VERSION,
        "methods": [method.fields() for method in methods],
        "notes": notes,
        "left_out": left_out,
    }
    write_text(stem.with_suffix(".json"), json.dumps(fields | (more_fields or {}), indent=2))
    preface = (
        "Brackets hold 95% bootstrap intervals, resampling patients; ± is the standard deviation "
        "over folds."
    )
    write_page(stem.with_suffix(".html"), preface, notes, sections, left_out)


def comparison_table(methods: Sequence[Predictions]) -> Table:
    """The paper's table 1. It gives mean ± standard deviation over folds."""
    keys = "r2", "auc", "pearson_r", "mean_error"
    table = [["Method", "n", "Over", *map(methods[0].label, keys)]]
    for method in methods:
        start = [method.method, str(len(method))]
        if method.by_fold:
            table.append([*start, "folds", *map(method.shown_over_folds, keys)])
        table.append([*start, "all slides", *map(method.shown, keys)])
    return table


def fold_table(method: Predictions) -> Table:
    parts = {"Pooled": method} | {f"Fold {name}": fold for name, fold in method.by_fold.items()}
    return [["", "n", *map(method.label, FIGURES)]] + [
        [name, str(len(part)), *map(part.shown, FIGURES)] for name, part in parts.items()
    ]


def markdown(table: Table) -> str:
    rows = [table[0], ["---"] * len(table[0]), *table[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
