"""All that the window shows, as one frozen snapshot. Imports neither Qt nor torch."""

from dataclasses import dataclass, field
from pathlib import Path

import dask.array as da

from napari_weakstil.bed.geometry import Area
from napari_weakstil.bed.outline import Outline
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.samples.sample import Lesson
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.scoring.findings import LeftOut
from napari_weakstil.scoring.progress import Progress
from napari_weakstil.scoring.review import ExclusionEffect
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.tile_map import TileMap
from napari_weakstil.study.document import Document


@dataclass(frozen=True)
class Settings:
    model: str = DEFAULT_MODEL
    device: str = "auto"
    cutoff_percent: float = DEFAULT_CUTOFF_PERCENT
    blind: bool = False


@dataclass(frozen=True, eq=False)
class Running:
    progress: Progress | None = None
    is_suggestion: bool = False


@dataclass(frozen=True, eq=False)
class Stopped:
    """Cancelled by the user, or failed with `error`."""

    progress: Progress | None = None
    error: str | None = None


@dataclass(frozen=True, eq=False)
class State:
    settings: Settings = field(default_factory=Settings)
    document: Document | None = None
    pyramid: list[da.Array] | None = None
    opening: Path | None = None
    caption: str = ""
    lesson: Lesson | None = None
    paper_method: bool = False
    run: Running | Stopped | SlideScore | None = None
    """Always of the present slide, bed and model: any change to those replaces it at once."""
    exclusion_effects: list[ExclusionEffect] | None = None
    suggestion: tuple[Area, ...] = ()
    """A bed that does not count until the reader accepts it."""
    undecided_outline: Outline | None = None
    """An import that waits for the reader to choose among its classes."""
    is_saved: bool = True
    message: str = ""
    message_is_error: bool = False

    @property
    def is_hidden(self) -> bool:
        """Blind mode: nothing from the model shows until the reader has given a score."""
        return self.settings.blind and (
            not self.document or self.document.reading.stil_percent is None
        )

    @property
    def is_busy(self) -> bool:
        return self.opening is not None or isinstance(self.run, Running)

    @property
    def score(self) -> SlideScore | None:
        """The finished score, if it may be shown."""
        return self.run if isinstance(self.run, SlideScore) and not self.is_hidden else None

    @property
    def progress(self) -> Progress | None:
        return self.run.progress if isinstance(self.run, Running | Stopped) else None

    @property
    def tile_map(self) -> TileMap | None:
        return self._shown.tile_map if self._shown else None

    @property
    def left_out(self) -> LeftOut | None:
        return self._shown.findings.left_out if self._shown and self._shown.findings else None

    @property
    def _shown(self) -> SlideScore | Progress | None:
        """The tiles so far, if they may be shown."""
        if self.is_hidden or (isinstance(self.run, Running) and self.run.is_suggestion):
            return None
        return self.score or self.progress

    @property
    def model_name(self) -> str:
        lesson = self.lesson
        own = lesson and (lesson.paper_model if self.paper_method else lesson.remedy_model)
        return str(own or self.settings.model)
