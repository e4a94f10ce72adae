"""An open slide with its reader's work and edit history."""

from dataclasses import dataclass, replace
from pathlib import Path

from napari_weakstil.bed.history import BedHistory
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.pixel_size import PixelSize
from napari_weakstil.study.reading import Reading
from napari_weakstil.study.work import Work, WorkFile


@dataclass(frozen=True, eq=False)
class Document:
    slide: Slide
    history: BedHistory
    reading: Reading
    imported_bed: str | None = None
    imported_files: tuple[Path, ...] = ()
    file: WorkFile | None = None
    """None for a sample, whose edits are not kept."""
    is_editable: bool = True
    """False while another window has the slide."""

    @classmethod
    def open(cls, slide: Slide) -> "Document":
        """Claim the slide and restore the work on it. Call `close` to give it up."""
        file = WorkFile(slide)
        is_editable = file.claim()
        try:
            work = file.load() or Work()
        except BaseException:
            file.release()
            raise
        work.restore_pixel_size(slide)
        return cls(
            slide,
            BedHistory(work.bed),
            work.reading,
            work.imported_bed,
            work.imported_files,
            file,
            is_editable,
        )

    @classmethod
    def of_sample(cls, slide: Slide) -> "Document":
        return cls(slide, BedHistory(TumorBed()), Reading())

    @property
    def bed(self) -> TumorBed:
        return self.history.current

    @property
    def work(self) -> Work:
        return Work(
            self.bed, self.reading, self.slide.given_mpp, self.imported_bed, self.imported_files
        )

    @property
    def has_pixel_size(self) -> bool:
        return isinstance(self.slide.pixel_size, PixelSize)

    def with_bed(self, bed: TumorBed) -> "Document":
        return replace(self, history=self.history.edited(bed))

    def with_imported(self, bed: TumorBed, source: Path | None = None) -> "Document":
        """Replace the whole bed, keeping a copy of any that holds the reader's own work."""
        if (
            self.file
            and self.is_editable
            and self.bed.sha256 not in (self.imported_bed, bed.sha256)
        ):
            self.file.keep_replaced(self.bed)
        files = {*self.imported_files, *([source.absolute()] if source else [])}
        return replace(
            self.with_bed(bed), imported_bed=bed.sha256, imported_files=tuple(sorted(files))
        )

    def save(self) -> None:
        if self.file and self.is_editable:
            self.file.save(self.work)

    def close(self) -> None:
        if self.file:
            self.file.release()
