"""The study table: a row for each slide and reader, with the reader's findings and the model's."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from napari_weakstil.results.fields import SCORE_COLUMNS
from napari_weakstil.storage import write_csv, writing_together
from napari_weakstil.training.agreement.readings import Readings
from napari_weakstil.training.plots import plot_agreement

COLUMNS = (
    "slide", "status", "reader_stil_percent", "reader_blind_stil_percent", "comment",
    *SCORE_COLUMNS, "model_sha256", "exclusions", "reader", "path",
)  # fmt: skip


def write_study_table(
    rows: Sequence[dict[str, Any]], readings: Readings, path: Path
) -> Path | None:
    """Where a slide has both a reader's and the model's score, write a plot too and return it."""
    plot, both = path.with_suffix(".agreement.png"), ~np.isnan(readings.model)
    with writing_together(path.parent, outdated=[plot]) as new:
        write_csv(new / path.name, COLUMNS, ([row.get(name) for name in COLUMNS] for row in rows))
        if not both.any():
            return None
        figure = Figure(figsize=(5.4, 5.8), dpi=130, layout="constrained")
        whose = "Readers' mean" if len(readings.readers) > 1 else "Reader's"
        axes = figure.add_subplot(xlabel=f"{whose} sTIL%", ylabel="Model's sTIL%")
        plot_agreement(axes, readings.model[both], np.nanmean(readings.percents[both], 1))
        words = [readings.words, *(note for note in readings.notes if "left out" in note)]
        figure.supxlabel("\n".join(words), fontsize="small", wrap=True, parse_math=False)
        figure.savefig(new / plot.name)
    return plot
