"""Where each slide of a batch gets its bed."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from napari_weakstil.bed.files import read_bed
from napari_weakstil.bed.tumor_bed import WHOLE_TISSUE, TumorBed
from napari_weakstil.slide.base import Slide
from napari_weakstil.study.pairing import OutlineIndex


@dataclass(frozen=True)
class BedSource:
    """With neither a file nor a folder, it is the whole tissue."""

    file: Path | None = None
    folder: Path | None = None
    classes: tuple[str, ...] = ()

    @cached_property
    def _index(self) -> OutlineIndex:
        return OutlineIndex(self.folder or Path())

    def bed_for(self, slide: Slide) -> TumorBed:
        path = self._index.outline_for(slide.path) if self.folder else self.file
        return read_bed(path, slide, self.classes) if path else WHOLE_TISSUE
