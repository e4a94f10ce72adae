"""The area to be scored."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import shapely

from napari_weakstil.bed.correction import Correction
from napari_weakstil.bed.geometry import Area, repaired

EXCLUSION_NAMES = (
    "DCIS", "necrosis", "normal lobules", "artifact", "biopsy site", "lymphoid aggregate", "other",
)  # fmt: skip


@dataclass(frozen=True)
class Exclusion:
    area: Area
    name: str = "other"


@dataclass(frozen=True)
class TumorBed:
    """Regions less exclusions, as shapely polygons in level-0 pixels from the slide's corner.

    Overlapping regions count once. With `whole_tissue`, all tissue stands in for the regions.
    """

    regions: tuple[Area, ...] = ()
    exclusions: tuple[Exclusion, ...] = ()
    whole_tissue: bool = False
    corrections: tuple[Correction, ...] = ()
    """They change what is counted inside the area, and not the area."""

    @property
    def is_defined(self) -> bool:
        return self.whole_tissue or bool(self.regions)

    @cached_property
    def included(self) -> Area:
        return repaired(shapely.union_all([repaired(region) for region in self.regions]))

    @cached_property
    def excluded(self) -> Area:
        return repaired(shapely.union_all([repaired(each.area) for each in self.exclusions]))

    @cached_property
    def area(self) -> Area:
        """The drawn regions after exclusions."""
        return repaired(self.included.difference(self.excluded))

    @cached_property
    def sha256(self) -> str:
        areas = (*self.regions, *(each.area for each in self.exclusions))
        layout = self.whole_tissue, len(self.regions), [each.name for each in self.exclusions]
        corrected = (each.words.encode() + each.area.wkb for each in self.corrections)
        return hashlib.sha256(
            b"".join([repr(layout).encode(), *(each.wkb for each in areas), *corrected])
        ).hexdigest()

    @property
    def uncorrected(self) -> "TumorBed":
        return replace(self, corrections=()) if self.corrections else self

    def on_slide(self, width_px: int, height_px: int) -> Area:
        """What counts on a slide of this size, before glass is taken out."""
        frame = shapely.box(0, 0, width_px, height_px)
        if self.whole_tissue:
            return repaired(frame.difference(self.excluded))
        return self.area if frame.covers(self.area.envelope) else repaired(self.area & frame)

    def share_on_slide(self, width_px: int, height_px: int) -> float:
        return 1 if self.whole_tissue else self.on_slide(width_px, height_px).area / self.area.area


WHOLE_TISSUE = TumorBed(whole_tissue=True)
