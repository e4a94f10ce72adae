"""A folder's slides in order, each with its outline, status and problems."""

from collections import Counter
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from napari_weakstil.errors import WeakstilError
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.opening import open_slide
from napari_weakstil.slide.pixel_size import PixelSize
from napari_weakstil.study.pairing import OutlineIndex, list_slides
from napari_weakstil.study.reading import Status
from napari_weakstil.study.work import Work, WorkFile


class Problem(StrEnum):
    NO_BED = "no bed"
    AMBIGUOUS_OUTLINE = "ambiguous outline"
    NO_PIXEL_SIZE = "no pixel size"
    NOT_HE = "not H&E"
    UNREADABLE = "unreadable"


@dataclass(frozen=True)
class Entry:
    path: Path
    outline: Path | None
    problems: tuple[Problem, ...] = ()
    status: Status | None = None
    """None until the file has been opened."""
    mpp: float | None = None
    classes: tuple[str, ...] = ()

    def with_work(self, slide: Slide, work: Work) -> "Entry":
        problems = []
        if not work.bed.is_defined and not self.outline:
            is_ambiguous = Problem.AMBIGUOUS_OUTLINE in self.problems
            problems.append(Problem.AMBIGUOUS_OUTLINE if is_ambiguous else Problem.NO_BED)
        if not isinstance(slide.pixel_size, PixelSize):
            problems.append(Problem.NO_PIXEL_SIZE)
        if slide.not_rgb:
            problems = [Problem.NOT_HE]
        return replace(self, problems=tuple(problems), status=work.reading.status)

    def open(self) -> tuple[Slide, Work | None]:
        slide = open_slide(self.path, self.mpp)
        work = WorkFile(slide).load()
        if work:
            work.restore_pixel_size(slide)
        return slide, work

    def checked(self) -> "Entry":
        try:
            slide, work = self.open()
        except WeakstilError:
            return replace(self, problems=(Problem.UNREADABLE,), status=Status.TO_DO)
        return self.with_work(slide, work or Work())


def list_entries(folder: Path, outline_folder: Path | None = None) -> list[Entry]:
    """From file names alone, so it is quick. `Entry.checked` finds out the rest."""
    folder = folder.absolute()
    slides = list_slides(folder)
    index = OutlineIndex(outline_folder or folder)
    candidates = {slide: index.candidates(slide) for slide in slides}
    claims = Counter(outline for outlines in candidates.values() for outline in outlines)
    return [
        Entry(slide, outlines[0])
        if len(outlines) == 1 and claims[outlines[0]] == 1
        else Entry(slide, None, (Problem.AMBIGUOUS_OUTLINE if outlines else Problem.NO_BED,))
        for slide, outlines in candidates.items()
    ]
