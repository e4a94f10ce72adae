"""Score or embed a slide in one call."""

import os
from collections.abc import Callable

from napari_weakstil.bed.files import read_bed
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.model.file import Model, load_model
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.scoring.progress import Progress
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.opening import open_slide

_PathLike = str | os.PathLike[str]


def score_slide(
    slide: Slide | _PathLike,
    bed: TumorBed | _PathLike,
    *,
    mpp: float | None = None,
    model: Model | _PathLike = DEFAULT_MODEL,
    device: str = "auto",
    on_progress: Callable[[Progress], object] | None = None,
) -> SlideScore:
    """Score `bed` on `slide`, or raise a `WeakstilError` that says why it cannot be examined.

    Tissue that is not assessable raises nothing: `stil_percent` is None and `reason` says why.
    `bed` is an outline file, a `TumorBed` or `WHOLE_TISSUE`. `mpp` replaces the slide's own
    pixel size. `on_progress` may raise to stop the run; finished tiles stay in the cache.
    """
    if not isinstance(slide, Slide):
        slide = open_slide(slide, mpp)
    elif mpp is not None:
        slide = open_slide(slide.path, mpp)
    if not isinstance(bed, TumorBed):
        bed = read_bed(bed, slide)
    if not isinstance(model, Model):
        model = load_model(os.fspath(model))
    return Scorer(slide, model, device).score(bed, on_progress)
