"""A slide to open, with what comes along with it."""

from dataclasses import dataclass
from pathlib import Path

from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.slide.base import Slide


@dataclass(frozen=True)
class Lesson:
    """One of the paper's failure modes, on a slide whose answer is known."""

    title: str
    explanation: str
    answer_percent: float
    paper_model: Path | None = None
    """The model for the paper's method, where that is not the one in use."""
    remedy_model: Path | None = None


@dataclass(frozen=True)
class Sample:
    slide: Slide
    bed: TumorBed | None = None
    caption: str = ""
    """Only samples have one. Work on a sample is not kept."""
    lesson: Lesson | None = None
    bed_file: Path | None = None
