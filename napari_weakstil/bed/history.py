"""Undo and redo."""

from dataclasses import dataclass

from napari_weakstil.bed.tumor_bed import TumorBed


@dataclass(frozen=True)
class BedHistory:
    """Beds share their unchanged polygons, so a step costs only what it changed."""

    current: TumorBed
    past: tuple[TumorBed, ...] = ()
    future: tuple[TumorBed, ...] = ()

    def edited(self, bed: TumorBed) -> "BedHistory":
        return self if bed == self.current else BedHistory(bed, (*self.past, self.current))

    def undone(self) -> "BedHistory":
        if not self.past:
            return self
        return BedHistory(self.past[-1], self.past[:-1], (self.current, *self.future))

    def redone(self) -> "BedHistory":
        if not self.future:
            return self
        return BedHistory(self.future[0], (*self.past, self.current), self.future[1:])
