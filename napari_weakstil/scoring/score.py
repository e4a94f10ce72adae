"""A finished run: the score, or why there is none, and what a reader should know about it."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.scoring import verdict
from napari_weakstil.scoring.cutoff import DEFAULT_CUTOFF_PERCENT
from napari_weakstil.scoring.findings import Findings
from napari_weakstil.scoring.nuclei import Marks
from napari_weakstil.scoring.sources import GIVEN, Sources
from napari_weakstil.scoring.tile_map import TileMap
from napari_weakstil.scoring.verdict import Category, Verdict
from napari_weakstil.slide.base import Slide

if TYPE_CHECKING:
    from napari_weakstil.model.file import Model

_DISAGREEMENT_POINTS = 5.0
_MAX_SHARE_OUTSIDE = 0.1
_MPP_TOLERANCE = 0.03
_MIN_NOTED_LEFT_OUT_SHARE = 0.02


@dataclass(frozen=True)
class ExclusionEffect:
    name: str
    area_mm2: float
    """Of the part that no other exclusion takes from the bed."""
    points: float | None
    """The score with this exclusion less the score without it, if there are both."""


@dataclass(frozen=True, eq=False)
class SlideScore:
    """If the bed is not assessable, every figure that could pass for its score is None."""

    slide: Slide
    bed: TumorBed
    model: "Model"
    device: str
    tile_map: TileMap
    findings: Findings
    marks: Marks | None
    """None unless the encoder marks nuclei."""
    bed_area_mm2: float
    """After exclusions. For whole tissue, the area of the tissue."""
    unreadable_tiles: int
    embedded_tiles: int
    """Tiles that this run did not find in the cache."""
    sources: Sources = field(default_factory=Sources)
    uncorrected: "SlideScore | None" = None
    """None unless the reader has corrected it."""

    @property
    def device_name(self) -> str:
        import torch

        from napari_weakstil.model.devices import device_name

        return device_name(torch.device(self.device))

    @property
    def models_own(self) -> "SlideScore":
        return self.uncorrected or self

    @cached_property
    def reason(self) -> str | None:
        """Why the bed is not assessable, and the remedy."""
        return verdict.why_not_assessable(self.findings)

    @cached_property
    def stil_percent(self) -> float | None:
        """The headline: the score that the model was made to give."""
        return None if self.reason else self.tile_map.stil_percent()

    @property
    def tile_mean_percent(self) -> float | None:
        """The paper's plain mean, in which every tile counts the same."""
        return None if self.reason else float(self.tile_map.tile_percent.mean())

    @property
    def without_edge_tiles_percent(self) -> float | None:
        return None if self.reason else self.tile_map.stil_percent(~self.tile_map.is_edge)

    @property
    def detectil_percent(self) -> float | None:
        return None if self.reason else self.findings.detectil_percent

    @property
    def lymphocytes_per_mm2(self) -> float | None:
        return None if self.reason else self.findings.lymphocytes_per_mm2

    @property
    def tiles(self) -> int:
        return len(self.tile_map)

    @property
    def edge_tiles(self) -> int:
        return int(self.tile_map.is_edge.sum())

    @property
    def tissue_area_mm2(self) -> float:
        """Readable or not."""
        return self.findings.tissue_mm2

    @property
    def unassessable_percent(self) -> float:
        return 100 * self.findings.left_out_share

    @property
    def stroma_percent(self) -> float | None:
        """The share of the bed's readable tissue that is stroma, if the encoder knows."""
        share = self.findings.stroma_share
        return share and 100 * share

    def verdict(self, cutoff_percent: float = DEFAULT_CUTOFF_PERCENT) -> Verdict:
        if not 0 <= cutoff_percent <= 100:
            raise ValueError(f"A cut-off is a percentage from 0 to 100, not {cutoff_percent}.")
        if self.stil_percent is None:
            return Verdict("not assessable", cutoff_percent, reason=self.reason)
        error_points = self.model.card.error_points or 0
        return Verdict.of_score(self.stil_percent, cutoff_percent, error_points)

    def category(self, cutoff_percent: float = DEFAULT_CUTOFF_PERCENT) -> Category:
        return self.verdict(cutoff_percent).category

    def notes(self, cutoff_percent: float = DEFAULT_CUTOFF_PERCENT) -> list[str]:
        """Sentences that belong beside the verdict, wherever it is shown."""
        notes = [self.reason] if self.reason else self._score_notes(cutoff_percent)
        if self.uncorrected:
            own = self.uncorrected.stil_percent
            words = "no score" if own is None else f"{own:.1f}%"
            notes.insert(0, f"Corrected by the reader. The model alone gives {words}.")
        size_words = verdict.wrong_size_words(self.findings)
        if self.findings.size_ratio != 1 and size_words not in notes:
            notes.append(size_words)
        if (outside := 1 - self.bed.share_on_slide(*self.slide.size_px)) > _MAX_SHARE_OUTSIDE:
            notes.append(f"{outside:.0%} of the bed lies outside the slide. Is it this slide's?")
        file_mpp = self.slide.file_mpp
        if file_mpp and not math.isclose(self.slide.mpp, file_mpp, rel_tol=_MPP_TOLERANCE):
            source = self.sources.pixel_size
            notes.append(
                f"Scored at {self.slide.mpp:g} µm/px, but the file says {file_mpp:.4g}."
                + f" The size is from {source}; the viewer resets it." * (source != GIVEN)
            )
        notes += [*self.slide.remarks, *self.sources.notes]
        if self.unreadable_tiles:
            notes.append(f"Left out as damaged: {self.unreadable_tiles} of the bed's tiles.")
        return notes

    def _score_notes(self, cutoff_percent: float) -> list[str]:
        notes = [self.model.card.caution] if self.model.card.caution else []
        if self.verdict(cutoff_percent).is_borderline:
            notes.append(
                "Too near the cut-off to call: the model is typically "
                f"{self.model.card.error_points:g} points from pathologists."
            )
        if self.findings.left_out_share >= _MIN_NOTED_LEFT_OUT_SHARE:
            notes.append(f"{verdict.left_out_words(self.findings)}, and is left out.")
        gap = (self.tile_mean_percent or 0) - (self.stil_percent or 0)
        if abs(gap) >= _DISAGREEMENT_POINTS:
            cause = "little stroma" if self.tile_map.weight_is_stroma else "little weight"
            notes.append(
                f"The plain tile mean is {abs(gap):.0f} points {'higher' if gap > 0 else 'lower'}: "
                f"tiles with {cause} {'inflate' if gap > 0 else 'dilute'} it."
            )
        return notes
