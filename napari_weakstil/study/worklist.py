"""A study's slides in order, each with its reading, the model's last score and its problems."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path, PureWindowsPath

from napari_weakstil.bed.outline import ClassChoiceError
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import WeakstilError
from napari_weakstil.model.catalog import model_path
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.fingerprint import file_fingerprint
from napari_weakstil.study.case import AmbiguousOutlineError, Case, NoBedError, opened_case
from napari_weakstil.study.document import Document
from napari_weakstil.study.entries import Entry
from napari_weakstil.study.reading import Blinding, Reading
from napari_weakstil.study.study import Study
from napari_weakstil.study.work import ShownScore, Work, WorkSummary, work_summaries


class Problem(StrEnum):
    NO_BED = "no bed"
    AMBIGUOUS_OUTLINE = "ambiguous outline"
    CLASS_CHOICE = "class to choose"
    BAD_OUTLINE = "unreadable outline"
    NO_PIXEL_SIZE = "no pixel size"
    NOT_HE = "not H&E"
    UNREADABLE = "unreadable"


_BED_PROBLEMS: dict[type, Problem] = {
    NoBedError: Problem.NO_BED,
    type(None): Problem.NO_BED,
    AmbiguousOutlineError: Problem.AMBIGUOUS_OUTLINE,
    ClassChoiceError: Problem.CLASS_CHOICE,
}


def model_fingerprint(name: str) -> str:
    """It needs no torch, unlike the model's own hash."""
    return file_fingerprint(model_path(name))


def with_shown_score(work: Work, score: SlideScore, model: str) -> Work:
    """Once the model has been seen, no later reading of the slide is blind."""
    shown = ShownScore(score.models_own.stil_percent, model, score.bed.sha256, score.slide.mpp)
    return replace(work, shown_score=shown, reading=replace(work.reading, model_seen=True))


class Column(StrEnum):
    SLIDE = "Slide"
    READER = "You"
    MODEL = "Model"
    GAP = "Gap"


@dataclass(frozen=True)
class Row:
    entry: Entry
    reading: Reading = field(default_factory=Reading)
    shown_score: ShownScore | None = None
    problems: tuple[Problem, ...] = ()
    is_checked: bool = False
    """Until then, its work is known by the slide's name alone."""

    def number(self, column: Column, model: str, blinding: Blinding) -> float | None:
        """`model` is a `model_fingerprint`. Another model's score is not shown."""
        score, own = self.shown_score, self.reading.stil_percent
        if column is Column.READER:
            return own
        if (
            not score
            or score.stil_percent is None
            or score.model != model
            or blinding.hides(self.reading)
        ):
            return None
        if column is Column.MODEL:
            return score.stil_percent
        return None if own is None else abs(own - score.stil_percent)

    def with_work(
        self, slide: Slide, bed: TumorBed, work: Work, bed_problem: WeakstilError | None
    ) -> "Row":
        problems, score = [], work.shown_score
        if not bed.is_defined:
            problems.append(_BED_PROBLEMS.get(type(bed_problem), Problem.BAD_OUTLINE))
        if not slide.has_pixel_size:
            problems.append(Problem.NO_PIXEL_SIZE)
        if slide.not_rgb:
            problems = [Problem.NOT_HE]
        if score and (problems or (score.bed_sha256, score.mpp) != (bed.sha256, slide.mpp)):
            score = None
        return Row(self.entry, work.reading, score, tuple(problems), is_checked=True)

    def checked(self) -> "Row":
        try:
            with opened_case(self.entry) as case:
                return self.with_work(case.slide, case.bed, case.work, case.bed_problem)
        except WeakstilError:
            return replace(self, problems=(Problem.UNREADABLE,), is_checked=True)


def list_rows(study: Study, entries: Sequence[Entry]) -> tuple[list[Row], int | None]:
    """Opens no slide, so it is quick. The index is of the slide that was last worked on."""
    summaries, _ = work_summaries(study.work_folder)
    names = Counter(entry.path.name for entry in entries)
    depths = [len(e.path.parts) - len((study.slides_folder or e.path).parts) for e in entries]
    # A shared study's slides lie elsewhere on each machine, so only their paths' ends are compared.
    # The user's own folder holds work on other folders' slides, which may have the same names.
    keys = [
        entry.path.parts[-1 if names[entry.path.name] == 1 else -max(depth, 2) :]
        if study.is_shared
        else str(entry.path)
        for entry, depth in zip(entries, depths, strict=True)
    ]
    lengths = {len(key) for key in keys} if study.is_shared else ()
    named: dict[object, WorkSummary] = {}
    for each in sorted(summaries.values(), key=lambda s: s.saved.timestamp() if s.saved else 0):
        ends = (PureWindowsPath(each.slide).parts[-length:] for length in lengths)
        named |= dict.fromkeys([each.slide, *ends], each)
    found = [named.get(key) for key in keys]
    rows = [
        Row(entry, work.reading, work.shown_score) if work else Row(entry)
        for entry, work in zip(entries, found, strict=True)
    ]
    times = {index: work.saved for index, work in enumerate(found) if work and work.saved}
    return rows, max(times, key=times.__getitem__, default=None)


@dataclass(frozen=True)
class Arrangement:
    search: str = ""
    only_problems: bool = False
    sorted_by: Column = Column.SLIDE
    """Numbers go from the largest down."""

    def keeps(self, row: Row) -> bool:
        words = " ".join(
            [row.entry.path.name, row.reading.status, row.reading.comment, *row.problems]
        )
        is_found = all(word in words.casefold() for word in self.search.casefold().split())
        return is_found and (bool(row.problems) or not self.only_problems)


@dataclass(frozen=True, eq=False)
class Worklist:
    study: Study
    rows: tuple[Row, ...]
    order: tuple[int, ...]
    """The rows that are listed. It changes only on request, never under a reader's hand."""
    missing_words: str = ""
    arrangement: Arrangement = field(default_factory=Arrangement)
    index: int | None = None
    """Of the open slide. None if it is not in the study."""
    place: int = 0
    """The last row that was gone to, from which Next goes on."""

    @classmethod
    def of(cls, study: Study, rows: Sequence[Row], missing_words: str) -> "Worklist":
        return cls(study, tuple(rows), tuple(range(len(rows))), missing_words)

    def neighbor(self, offset: int) -> int | None:
        at = self.order.index(self.place) + offset if self.place in self.order else 0
        return self.order[at] if 0 <= at < len(self.order) else None

    def arranged(self, model: str, blinding: Blinding) -> "Worklist":
        order = [index for index, row in enumerate(self.rows) if self.arrangement.keeps(row)]
        if (column := self.arrangement.sorted_by) is not Column.SLIDE:
            numbers = [row.number(column, model, blinding) for row in self.rows]
            order.sort(key=lambda index: 1 if (number := numbers[index]) is None else -number)
        return replace(self, order=tuple(order))

    def with_rows(self, changed: dict[int, Row]) -> "Worklist":
        if all(self.rows[index] == row for index, row in changed.items()):
            return self
        return replace(self, rows=tuple(changed.get(i, row) for i, row in enumerate(self.rows)))

    def with_case(self, case: Case) -> "Worklist":
        if (index := self._index_of(case)) is None:
            return self
        row = self.rows[index].with_work(case.slide, case.bed, case.work, case.bed_problem)
        return self.with_rows({index: row})

    def following(self, document: Document) -> "Worklist":
        if not document.case or (index := self._index_of(document.case)) is None:
            return replace(self, index=None)
        row = self.rows[index].with_work(
            document.slide, document.bed, document.work, document.bed_problem
        )
        # A slide that is on its way has the place already.
        place = self.place if index == self.index else index
        return replace(self.with_rows({index: row}), index=index, place=place)

    def index_at(self, slide: Path) -> int | None:
        for index, path in enumerate(row.entry.path for row in self.rows):
            if path.name == slide.name and (
                path.parent == slide.parent or path.parent.resolve() == slide.parent.resolve()
            ):
                return index
        return None

    def _index_of(self, case: Case) -> int | None:
        study = case.entry.study
        is_ours = (study.folder, study.reader) == (self.study.folder, self.study.reader)
        return self.index_at(case.entry.path) if is_ours else None
