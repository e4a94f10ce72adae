"""A finished score, and what a reader should know about it."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.model.spec import LYMPHOCYTE_AREA_UM2
from napari_weakstil.scoring.tile_map import TileMap
from napari_weakstil.slide.base import Slide

if TYPE_CHECKING:
    from napari_weakstil.model.file import Model

DEFAULT_CUTOFF_PERCENT = 20.0

MIN_STROMA_SHARE = 0.1
# About eight of the 32 µm cells.
_MIN_STROMA_MM2 = 0.008
_DISAGREEMENT_POINTS = 5.0
_MAX_SHARE_OUTSIDE = 0.1
_MPP_TOLERANCE = 0.03


@dataclass(frozen=True, eq=False)
class SlideScore:
    slide: Slide
    bed: TumorBed
    model: "Model"
    device: str
    tile_map: TileMap
    stil_percent: float
    """The headline: the score that the model was made to give."""
    bed_area_mm2: float
    """After exclusions. For whole tissue, the area of the tissue."""
    tissue_area_mm2: float
    unreadable_tiles: int
    embedded_tiles: int
    """Tiles that this run did not find in the cache."""

    @property
    def tiles(self) -> int:
        return len(self.tile_map)

    @property
    def tile_mean_percent(self) -> float:
        """The paper's plain mean, in which every tile counts the same."""
        return float(self.tile_map.tile_percent.mean())

    @property
    def edge_tiles(self) -> int:
        return int(self.tile_map.is_edge.sum())

    @property
    def without_edge_tiles_percent(self) -> float | None:
        return self.tile_map.stil_percent(~self.tile_map.is_edge)

    @property
    def stroma_percent(self) -> float | None:
        """The share of the bed's tissue that is stroma, if the model knows."""
        if not self.tile_map.weight_is_stroma:
            return None
        return float(100 * self.tile_map.tile_weight.sum() / self.tile_map.tile_tissue.sum())

    @property
    def detectil_percent(self) -> float | None:
        """Equation 1 of the paper, from the encoder's lymphocyte count, over the bed's tissue."""
        if self.tile_map.lymphocytes is None:
            return None
        lymphocytes_mm2 = self.tile_map.lymphocytes.sum() * LYMPHOCYTE_AREA_UM2 / 1e6
        return float(100 * lymphocytes_mm2 / self.tile_map.area_mm2(self.tile_map.tile_tissue))

    @property
    def has_too_little_stroma(self) -> bool:
        if self.stroma_percent is None:
            return False
        share = self.stroma_percent / 100
        return share < MIN_STROMA_SHARE or share * self.tissue_area_mm2 < _MIN_STROMA_MM2

    def category(self, cutoff_percent: float = DEFAULT_CUTOFF_PERCENT) -> Literal["high", "low"]:
        """High is strictly above the cut-off, on the score as it is shown: to one decimal."""
        if not 0 <= cutoff_percent <= 100:
            raise ValueError(f"A cut-off is a percentage from 0 to 100, not {cutoff_percent}.")
        return "high" if round(self.stil_percent, 1) > cutoff_percent else "low"

    def is_near(self, cutoff_percent: float) -> bool:
        error_points = self.model.card.error_points
        return error_points is not None and abs(self.stil_percent - cutoff_percent) < error_points

    def notes(self, cutoff_percent: float = DEFAULT_CUTOFF_PERCENT) -> list[str]:
        """Sentences that belong beside the score, wherever it is shown."""
        notes = [self.model.card.caution] if self.model.card.caution else []
        if self.has_too_little_stroma:
            notes.append("Too little stroma to assess: do not rely on this score.")
        elif self.is_near(cutoff_percent):
            notes.append(
                "Too near the cut-off to call: the model is typically "
                f"{self.model.card.error_points:g} points from pathologists."
            )
        gap = self.tile_mean_percent - self.stil_percent
        if abs(gap) >= _DISAGREEMENT_POINTS:
            cause = "little stroma" if self.tile_map.weight_is_stroma else "little weight"
            notes.append(
                f"The plain tile mean is {abs(gap):.0f} points {'higher' if gap > 0 else 'lower'}: "
                f"tiles with {cause} {'inflate' if gap > 0 else 'dilute'} it."
            )
        if (outside := 1 - self.bed.share_on_slide(*self.slide.size_px)) > _MAX_SHARE_OUTSIDE:
            notes.append(f"{outside:.0%} of the bed lies outside the slide. Is it this slide's?")
        file_mpp = self.slide.file_mpp
        if file_mpp and not math.isclose(self.slide.mpp, file_mpp, rel_tol=_MPP_TOLERANCE):
            notes.append(f"Scored at {self.slide.mpp:g} µm/px, but the file says {file_mpp:.4g}.")
        notes += self.slide.remarks
        if self.unreadable_tiles:
            notes.append(f"Left out as damaged: {self.unreadable_tiles} of the bed's tiles.")
        return notes
