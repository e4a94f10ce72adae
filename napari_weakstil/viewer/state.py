"""All that the window shows, as one frozen snapshot. Imports neither Qt nor torch."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import dask.array as da

from napari_weakstil.bed.correction import Correction
from napari_weakstil.bed.geometry import Area
from napari_weakstil.bed.outline import Outline
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.results.evidence import Evidence
from napari_weakstil.samples.sample import Lesson, Sample
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.scoring.findings import LeftOut
from napari_weakstil.scoring.heatmap import HeatmapKind
from napari_weakstil.scoring.progress import Progress
from napari_weakstil.scoring.score import ExclusionEffect, SlideScore
from napari_weakstil.scoring.tile_map import TileMap
from napari_weakstil.study.document import Document
from napari_weakstil.study.reading import Blinding, Reading
from napari_weakstil.study.study import Study
from napari_weakstil.study.worklist import Worklist
from napari_weakstil.viewer.tools import Pen, Role, Tool

if TYPE_CHECKING:
    from napari_weakstil.training.refit import Refit


@dataclass(frozen=True)
class Settings:
    model: str = DEFAULT_MODEL
    device: str = "auto"
    cutoff_percent: float = DEFAULT_CUTOFF_PERCENT
    blinding: Blinding = Blinding.OPEN


@dataclass(frozen=True)
class View:
    """How the slide is looked at and drawn on. It changes no score."""

    heatmap_kind: HeatmapKind = HeatmapKind.TILES
    opacity: float = 0.55
    shows_heatmap: bool = True
    shows_edge_tiles: bool = False
    shows_evidence: bool = True
    """In place of the heatmap, when zoomed in."""
    pen: Pen = field(default_factory=Pen)
    is_on_users_layer: bool = False
    """The mouse and keys then belong to napari."""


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
class Proposal:
    """Places that look like a correction. They do not count until the reader accepts them."""

    like: Correction
    reach: float
    regions: tuple[Area, ...] | None = None
    score: SlideScore | None = None
    """With them."""


@dataclass(frozen=True)
class Doorstep:
    """A shared study that waits to be told who is reading, or where its slides are."""

    study: Study
    reader: str | None = None
    first_slide: Path | None = None


@dataclass(frozen=True)
class Chore:
    """A long job on the whole study, which can be cancelled."""

    words: str
    done: int = 0
    due: int = 0


@dataclass(frozen=True, eq=False)
class State:
    settings: Settings = field(default_factory=Settings)
    view: View = field(default_factory=View)
    worklist: Worklist | None = None
    chore: Chore | None = None
    refit: "Refit | None" = None
    """It does not count until the reader accepts it."""
    model_fingerprint: str = ""
    # The rest goes with the slide.
    doorstep: Doorstep | None = None
    document: Document | None = None
    pyramid: list[da.Array] | None = None
    sample: Sample | None = None
    opening: Path | None = None
    paper_method: bool = False
    run: Running | Stopped | SlideScore | None = None
    """Always of the present slide, bed and model: any change to those replaces it at once."""
    exclusion_effects: list[ExclusionEffect] | None = None
    suggestion: tuple[Area, ...] = ()
    """A bed that does not count until the reader accepts it."""
    proposal: Proposal | None = None
    chosen_tile: int | None = None
    """In the gallery."""
    undecided_outline: Outline | None = None
    """An import that waits for the reader to choose among its classes."""
    typed_score: str | None = None
    """Until it is entered."""
    is_saved: bool = True
    message: str = ""
    message_is_error: bool = False

    def without_slide(self) -> "State":
        worklist = self.worklist and replace(self.worklist, index=None)
        return State(
            self.settings, self.view, worklist, self.chore, self.refit, self.model_fingerprint
        )

    @property
    def shared_study(self) -> Study | None:
        """Its settings cannot be changed in the window."""
        return self.worklist.study if self.worklist and self.worklist.study.is_shared else None

    @property
    def is_hidden(self) -> bool:
        """Blind: nothing from the model may show."""
        return self.settings.blinding.hides(self.document.reading if self.document else Reading())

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
    def evidence(self) -> Evidence | None:
        shown = self._shown
        if not shown or shown.tile_map is None or not self.document:
            return None
        return Evidence(
            shown.tile_map, self.left_out, shown.marks, self.document.bed.excluded,
            self.paper_method, self.chosen_tile,
        )  # fmt: skip

    @property
    def pen(self) -> Pen:
        """With no tool that may not be used now."""
        pen, document = self.view.pen, self.document
        is_locked = not document or bool(document.why_bed_is_locked)
        if document and pen.role is Role.CORRECT and pen.tool.draws:
            is_locked = bool(document.why_locked) or self.is_hidden
        return replace(pen, tool=Tool.PAN) if is_locked and pen.tool is not Tool.RULER else pen

    @property
    def is_bed_active(self) -> bool:
        return not self.view.is_on_users_layer

    @property
    def shown_proposal(self) -> Proposal | None:
        return self.proposal if self.score else None

    @property
    def shown_suggestion(self) -> tuple[Area, ...]:
        return () if self.is_hidden else self.suggestion

    @property
    def _shown(self) -> SlideScore | Progress | None:
        """The tiles so far, if they may be shown."""
        if self.is_hidden or (isinstance(self.run, Running) and self.run.is_suggestion):
            return None
        return self.score or self.progress

    @property
    def lesson(self) -> Lesson | None:
        return self.sample.lesson if self.sample else None

    @property
    def model_name(self) -> str:
        own = self.lesson.paper_model if self.lesson and self.paper_method else None
        return str(own or self.settings.model)


class Changes(TypedDict, total=False):
    """To a `State`."""

    settings: Settings
    view: View
    worklist: Worklist | None
    chore: Chore | None
    refit: "Refit | None"
    model_fingerprint: str
    doorstep: Doorstep | None
    opening: Path | None
    paper_method: bool
    run: Running | Stopped | SlideScore | None
    exclusion_effects: list[ExclusionEffect] | None
    suggestion: tuple[Area, ...]
    proposal: Proposal | None
    chosen_tile: int | None
    undecided_outline: Outline | None
    typed_score: str | None
    is_saved: bool
    message: str
    message_is_error: bool
