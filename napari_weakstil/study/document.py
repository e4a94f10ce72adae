"""An open slide with its reader's work and edit history."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from napari_weakstil.bed.history import BedHistory
from napari_weakstil.bed.outline import ClassUse, Outline
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import StorageError, WeakstilError
from napari_weakstil.scoring.sources import Sources
from napari_weakstil.slide.base import Slide
from napari_weakstil.study.case import Case, open_case, saved_work_words
from napari_weakstil.study.pairing import is_corrected
from napari_weakstil.study.reading import Reading
from napari_weakstil.study.work import Work, WorkFile


@dataclass(frozen=True, eq=False)
class Document:
    slide: Slide
    history: BedHistory
    """It begins at the case's bed, so that undoing cannot take that away."""
    work: Work
    case: Case | None = None
    """As it was opened. None for a sample, as is the next, since its edits are not kept."""
    file: WorkFile | None = None
    why_locked: str = ""
    around_imports: tuple[Work, ...] = ()
    """Just before and after each, so that undoing one also takes back where the bed came from."""

    @classmethod
    def open(cls, case: Case, unscaled: Slide) -> "Document":
        """Claim the slide; call `close` to give it up. `unscaled` is what `case` was made from."""
        file, why_locked = WorkFile(case.slide, case.entry.study.work_folder), ""
        try:
            file.claim()
        except StorageError as error:
            why_locked = str(error)
        try:
            # The last holder may have saved since the case was read.
            if (file.load() or Work()) != case.work:
                case = open_case(case.entry, slide=unscaled)
        except BaseException:
            file.release()
            raise
        return cls(case.slide, BedHistory(case.bed), case.work, case, file, why_locked)

    @classmethod
    def of_sample(cls, slide: Slide, bed: TumorBed) -> "Document":
        return cls(slide, BedHistory(bed), Work())

    @property
    def bed(self) -> TumorBed:
        return self.history.current

    @property
    def reading(self) -> Reading:
        return self.work.reading

    @property
    def has_pixel_size(self) -> bool:
        return self.slide.has_pixel_size

    @property
    def is_scorable(self) -> bool:
        return self.has_pixel_size and self.bed.is_defined

    @property
    def bed_problem(self) -> WeakstilError | None:
        return self.case.bed_problem if self.case and self.bed is self.case.bed else None

    @property
    def why_bed_is_locked(self) -> str:
        if self.case and not (study := self.case.entry.study).may_edit_beds:
            return f"In this study {study.lead} draws the beds."
        return self.why_locked

    @property
    def sources(self) -> Sources:
        if not (case := self.case):
            return Sources("sample", pixel_size="the file")
        saved = saved_work_words(case.entry.study)
        is_as_opened = self.bed is case.bed or not case.entry.study.may_edit_beds
        sources = (
            case.sources
            if is_as_opened
            else Sources(saved, self.work.origin, classes=self.work.classes)
        )
        return replace(
            sources, pixel_size=saved if self.work.given_mpp else case.sources.pixel_size
        )

    @property
    def protected_files(self) -> list[Path]:
        """Other tools' outlines, which an export must not overwrite."""
        paired = [each.outline for each in self.case.entry.matches] if self.case else []
        return [path for path in (*self.work.imported_files, *paired) if not is_corrected(path)]

    def with_history(self, history: BedHistory) -> "Document":
        work = replace(self.work, bed=history.current)
        case, known = self.case, [w for w in self.around_imports if w.bed is history.current]
        if case and history.current is case.bed:
            work = _with_bed_of(case.work, work)
        elif known:
            work = _with_bed_of(known[-1], work)
        elif case and self.bed is case.bed and not case.work.bed:
            work = replace(
                work,
                origin=case.sources.origin,
                classes=case.sources.classes,
                imported_bed=case.bed.uncorrected.sha256,
            )
        return replace(self, history=history, work=work)

    def with_bed(self, bed: TumorBed) -> "Document":
        return self.with_history(self.history.edited(bed))

    def with_reading(self, reading: Reading) -> "Document":
        if not reading.model_seen:
            reading = replace(reading, blind_stil_percent=reading.stil_percent)
        return replace(self, work=replace(self.work, reading=reading))

    def with_mpp(self, mpp: float) -> "Document":
        return replace(self, slide=self.slide.with_mpp(mpp), work=replace(self.work, given_mpp=mpp))

    def with_imported(
        self, bed: TumorBed, outline: Outline | None = None, classes: ClassUse | None = None
    ) -> tuple["Document", Path | None]:
        """Corrections stay unless it brings its own. Of the reader's work, a copy is returned."""
        own, copy = self.work.bed, None
        bed = replace(bed, corrections=bed.corrections or self.bed.corrections)
        is_edited = own and own.uncorrected.sha256 != self.work.imported_bed and own != bed
        is_at_risk = is_edited or (own and not set(own.corrections) <= set(bed.corrections))
        if own and is_at_risk and self.file and not self.why_locked:
            copy = self.file.keep_replaced(own)
        edited = self.with_bed(bed)
        files = {
            *self.work.imported_files,
            *([outline.path.absolute()] if outline and outline.origin else []),
        }
        work = replace(
            edited.work,
            imported_bed=bed.uncorrected.sha256,
            imported_files=tuple(sorted(files)),
            origin=outline.origin if outline else None,
            classes=classes or ClassUse(),
        )
        around = (*self.around_imports, self.work, work)
        return replace(edited, work=work, around_imports=around), copy

    def save(self) -> None:
        if self.file and not self.why_locked:
            self.file.save(replace(self.work, saved=datetime.now(UTC)))

    def close(self) -> None:
        if self.file:
            self.file.release()


def _with_bed_of(other: Work, work: Work) -> Work:
    return replace(
        work, bed=other.bed, origin=other.origin, classes=other.classes,
        imported_bed=other.imported_bed,
    )  # fmt: skip
