"""The study table: one row a slide, with the reader's findings and the model's."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from napari_weakstil.errors import WeakstilError
from napari_weakstil.model.file import Model
from napari_weakstil.results.fields import result_fields
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.storage import write_csv, writing
from napari_weakstil.study.reading import Reading, Status
from napari_weakstil.study.worklist import Entry
from napari_weakstil.training.plots import plot_agreement

_READER_COLUMNS = ("slide", "status", "reader_stil_percent", "reader_blind_stil_percent", "comment")
_MODEL_COLUMNS = (
    "stil_percent", "category", "cutoff_percent", "tile_mean_percent", "stroma_percent",
    "bed_area_mm2", "tiles", "unreadable_tiles", "mpp", "mpp_source", "model",
)  # fmt: skip
_VERDICT_COLUMNS = ("verdict", "reason", "unassessable_percent", "lymphocytes_per_mm2")
COLUMNS = (
    *_READER_COLUMNS, *_MODEL_COLUMNS, "model_sha256", "exclusions", "notes", "path",
    *_VERDICT_COLUMNS,
)  # fmt: skip

Row = dict[str, Any]


def cohort_row(
    entry: Entry,
    model: Model,
    device: str,
    cutoff_percent: float,
    blind: bool,
    checkpoint: Callable[[], object] = lambda: None,
) -> Row:
    """Score the saved bed afresh, mostly from the cache, so that no row can be stale."""
    row: Row = {"slide": entry.path.name, "status": Status.TO_DO, "path": str(entry.path)}
    try:
        slide, work = entry.open()
        if not work:
            return row | {"notes": "Not opened yet."}
        row |= _reader_fields(work.reading)
        if work.reading.status is Status.NOT_ASSESSABLE:
            return row
        if blind and work.reading.stil_percent is None:
            return row | {"notes": "Hidden in blind mode until the reader has scored it."}
        score = Scorer(slide, model, device).score(work.bed, checkpoint=checkpoint)
    except WeakstilError as error:
        return row | {"notes": str(error)}
    fields = result_fields(score, cutoff_percent)
    return (
        row
        | {name: fields[name] for name in (*_MODEL_COLUMNS, *_VERDICT_COLUMNS)}
        | {
            "model_sha256": model.sha256,
            "exclusions": "; ".join(each.name for each in work.bed.exclusions),
            "notes": " ".join(fields["notes"]),
        }
    )


def write_table(rows: Sequence[Row], path: Path) -> Path | None:
    """Write the CSV. Where readers' scores exist, write an agreement plot too and return it."""
    write_csv(path, COLUMNS, ([row.get(name) for name in COLUMNS] for row in rows))
    pairs = [(row.get("reader_stil_percent"), row.get("stil_percent")) for row in rows]
    both = np.array([pair for pair in pairs if None not in pair], float)
    if not len(both):
        return None
    plot = path.with_suffix(".agreement.png")
    with writing(plot) as temporary:
        _agreement_figure(both[:, 0], both[:, 1]).savefig(temporary)
    return plot


def _reader_fields(reading: Reading) -> Row:
    return {
        "status": reading.status,
        "reader_stil_percent": reading.stil_percent,
        "reader_blind_stil_percent": reading.blind_stil_percent,
        "comment": reading.comment,
    }


def _agreement_figure(reader: np.ndarray, model: np.ndarray) -> Figure:
    figure = Figure(figsize=(5, 5), dpi=130, layout="constrained")
    plot_agreement(
        figure.add_subplot(xlabel="Reader's sTIL%", ylabel="Model's sTIL%"), model, reader
    )
    return figure
