"""A slide for a demo, with its bed. Work on it is not kept."""

from dataclasses import dataclass
from pathlib import Path

from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.slide.base import Slide


@dataclass(frozen=True)
class Lesson:
    """One of the paper's failure modes, on a slide whose answer is known."""

    explanation: str
    answer_percent: float
    paper_model: Path | None = None
    """The model for the paper's method, where that is not the one in use."""


@dataclass(frozen=True)
class Sample:
    slide: Slide
    bed: TumorBed
    caption: str
    lesson: Lesson | None = None
