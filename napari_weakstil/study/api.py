"""A slide's case or score in one call."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from shapely import MultiPolygon, Polygon

from napari_weakstil.bed.geometry import Area
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.model.file import Model, load_model
from napari_weakstil.scoring.progress import Progress
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.slide.base import Slide
from napari_weakstil.study.case import Case, Given, open_case
from napari_weakstil.study.entries import slide_entry
from napari_weakstil.study.study import default_model

_PathLike = str | os.PathLike[str]


def find_case(
    slide: Slide | _PathLike,
    bed: TumorBed | Area | _PathLike | None = None,
    *,
    mpp: float | None = None,
    study: _PathLike | None = None,
    reader: str | None = None,
) -> Case:
    """The bed and pixel size that the window would show for `slide`, unless they are given."""
    opened = slide if isinstance(slide, Slide) else None
    path = slide.path if isinstance(slide, Slide) else Path(slide)
    entry = slide_entry(path, reader, Path(study) if study else None, pairs=bed is None)
    if isinstance(bed, Polygon | MultiPolygon):
        bed = TumorBed((bed,))
    chosen = bed if bed is None or isinstance(bed, TumorBed) else Path(bed)
    return open_case(entry, Given(chosen, mpp=mpp), opened)


def score_slide(
    slide: Slide | _PathLike,
    bed: TumorBed | Area | _PathLike | None = None,
    *,
    mpp: float | None = None,
    study: _PathLike | None = None,
    reader: str | None = None,
    model: Model | _PathLike | None = None,
    device: str = "auto",
    on_progress: Callable[[Progress], object] | None = None,
) -> SlideScore:
    """Score `bed` on `slide`, or raise a `WeakstilError` that says why it cannot be examined.

    Tissue that is not assessable raises nothing: `stil_percent` is None and `reason` says why.
    `bed` is an outline file, a polygon in level-0 pixels, a `TumorBed` or `WHOLE_TISSUE`; see
    `find_case` for the default.
    The default `model` is a shared study's, or else the bundled one. `on_progress` may raise to
    stop the run; finished tiles stay in the cache.
    """
    case = find_case(slide, bed, mpp=mpp, study=study, reader=reader)
    if model is None:
        model = default_model(case.entry.study)
    if not isinstance(model, Model):
        model = load_model(os.fspath(model))
    return score_case(case, model, device, on_progress, estimates=True)


def score_case(
    case: Case,
    model: Model,
    device: str,
    on_progress: Callable[[Progress], object] | None = None,
    checkpoint: Callable[[], object] = lambda: None,
    estimates: bool = False,
) -> SlideScore:
    bed = case.required_bed
    score = Scorer(case.slide, model, device).score(bed, on_progress, checkpoint, estimates)
    return replace(score, sources=case.sources)
