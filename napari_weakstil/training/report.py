"""Write an evaluation as one page, with its plots and figures beside it."""

import base64
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from napari_weakstil.storage import write_bytes, write_text
from napari_weakstil.training.evaluation import FIGURES, Predictions
from napari_weakstil.training.plots import method_figure

REPORT_FORMAT_VERSION = 1

Table = list[list[str]]
"""The first row is the header."""


def write_report(
    stem: Path,
    methods: Sequence[Predictions],
    notes: Sequence[str],
    left_out: Sequence[str],
    tables: dict[str, Table] | None = None,
    more_fields: dict[str, Any] | None = None,
) -> Path:
    """Write `stem`.html, .json and a .png for each method. `tables` are by heading."""
    plots = []
    for number, method in enumerate(methods, 1):
        picture = io.BytesIO()
        method_figure(method).savefig(picture, format="png")
        write_bytes(stem.with_suffix(f".{number}.png"), picture.getvalue())
        plots.append(base64.b64encode(picture.getvalue()).decode())
    fields = {
        "format_version": REPORT_FORMAT_VERSION,
        "methods": [method.fields() for method in methods],
        "notes": notes,
        "left_out": left_out,
    }
    write_text(stem.with_suffix(".json"), json.dumps(fields | (more_fields or {}), indent=2))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    page = environment.get_template("report.html.jinja").render(
        title=stem.name.capitalize(),
        comparison=comparison_table(methods),
        methods=[(m.method, fold_table(m), plot) for m, plot in zip(methods, plots, strict=True)],
        tables=tables or {},
        notes=notes,
        left_out=left_out,
    )
    write_text(stem.with_suffix(".html"), page)
    return stem.with_suffix(".html")


def comparison_table(methods: Sequence[Predictions]) -> Table:
    """The paper's table 1. It gives mean ± standard deviation over folds."""
    keys = "r2", "auc", "pearson_r", "mean_error"
    table = [["Method", "n", "Over", *(FIGURES[key][0] for key in keys)]]
    for method in methods:
        start = [method.method, str(len(method))]
        if method.by_fold:
            table.append([*start, "folds", *map(method.shown_over_folds, keys)])
        table.append([*start, "all slides", *map(method.shown, keys)])
    return table


def fold_table(method: Predictions) -> Table:
    parts = {"Pooled": method} | {f"Fold {name}": fold for name, fold in method.by_fold.items()}
    return [["", "n", *(label for label, _, _ in FIGURES.values())]] + [
        [name, str(len(part)), *map(part.shown, FIGURES)] for name, part in parts.items()
    ]


def markdown(table: Table) -> str:
    rows = [table[0], ["---"] * len(table[0]), *table[1:]]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
