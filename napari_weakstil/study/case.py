"""A slide's bed, corrections and pixel size. The window, commands and Python all ask here."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import shapely

from napari_weakstil.bed.class_names import class_key
from napari_weakstil.bed.files import origin_of, read_outline
from napari_weakstil.bed.outline import ClassChoice, Outline
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import BedError, WeakstilError
from napari_weakstil.scoring.sources import GIVEN, Sources
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.opening import open_slide
from napari_weakstil.study.entries import Entry
from napari_weakstil.study.pairing import corrected_name, is_corrected
from napari_weakstil.study.study import Study
from napari_weakstil.study.work import Work, WorkFile


class NoBedError(BedError):
    """No bed is saved, and no outline is named like the slide."""


class AmbiguousOutlineError(BedError):
    """Names alone cannot tell which outline is the slide's."""


@dataclass(frozen=True)
class Given:
    """What a command or a caller says. It comes before all else, and is not saved."""

    bed: TumorBed | Path | None = None
    only_outlines: bool = False
    """Pass over saved beds."""
    classes: ClassChoice = field(default_factory=ClassChoice)
    mpp: float | None = None


@dataclass(frozen=True, eq=False)
class Case:
    entry: Entry
    slide: Slide
    """With the pixel size that counts."""
    bed: TumorBed
    """Empty if there is a `bed_problem`."""
    sources: Sources
    work: Work
    """The reader's own."""
    bed_problem: WeakstilError | None = None

    @property
    def required_bed(self) -> TumorBed:
        if self.bed_problem:
            raise self.bed_problem
        return self.bed


def saved_work_words(study: Study) -> str:
    return f"saved work of {study.reader}" if study.is_shared else "saved work"


def open_case(entry: Entry, given: Given | None = None, slide: Slide | None = None) -> Case:
    """`slide` is the entry's, if it is open already.

    The bed is the given one, else the saved one, else the paired outline. The pixel size is the
    given one, else the saved one, else the file's, else the study's.
    """
    given, study, slide = given or Given(), entry.study, slide or open_slide(entry.path)
    lead = study if study.is_lead else study.as_reader(study.lead)
    work = WorkFile(slide, study.work_folder).load() or Work()
    leads_work = work if study.is_lead else WorkFile(slide, lead.work_folder).load() or Work()
    states_none = not slide.has_pixel_size
    sizes = (
        (given.mpp if given.mpp is not None else slide.given_mpp, GIVEN),
        (work.given_mpp, saved_work_words(study)),
        (leads_work.given_mpp, saved_work_words(lead)),
        (study.settings.mpp if states_none else None, "the study's settings"),
    )
    mpp, mpp_source = next((each for each in sizes if each[0] is not None), (None, "the file"))
    slide = slide if mpp is None else slide.with_mpp(mpp)

    owner, saved = (study, work) if study.may_edit_beds else (lead, leads_work)
    try:
        if isinstance(given.bed, TumorBed):
            bed, sources = given.bed, Sources("whole tissue" if given.bed.whole_tissue else GIVEN)
        elif given.bed:
            bed, sources = _from_outline(read_outline(given.bed, slide), given.classes)
            sources = replace(sources, notes=sources.notes + _superseded_notes(entry, given.bed))
        elif saved.bed and not given.only_outlines:
            notes = _passed_over_notes(entry, slide, saved)
            sources = Sources(saved_work_words(owner), saved.origin, notes, classes=saved.classes)
            bed = saved.bed
        else:
            outline = _paired_outline(entry, slide)
            bed, sources = _from_outline(outline, study.settings.choice(outline, given.classes))
    except BedError as error:
        return Case(entry, slide, TumorBed(), Sources("", pixel_size=mpp_source), work, error)
    if not study.may_edit_beds and given.bed is None and not given.only_outlines:
        # The bed is the lead's, but corrections are part of each reader's own reading.
        bed = replace(bed, corrections=work.bed.corrections if work.bed else ())
    sources = replace(sources, notes=sources.notes + _unused_class_notes(given.classes, sources))
    problem = None
    if not bed.is_defined:
        problem = NoBedError(f"{entry.path.name} has no tumor bed. Draw or import one.")
    return Case(entry, slide, bed, replace(sources, pixel_size=mpp_source), work, problem)


@contextmanager
def opened_case(entry: Entry, given: Given | None = None) -> Iterator[Case]:
    """Closes the slide afterwards."""
    with open_slide(entry.path) as slide:
        case = open_case(entry, given, slide)
        with case.slide:
            yield case


def _from_outline(outline: Outline, choice: ClassChoice) -> tuple[TumorBed, Sources]:
    bed, classes = outline.to_bed(choice)
    notes: tuple[str, ...] = ()
    said = set(map(class_key, choice.ignored))
    if unsaid := [name for name in classes.overlapping if class_key(name) not in said]:
        notes = (
            f"Other classes of the outline lie in the bed and are scored: {', '.join(unsaid)}. "
            "To leave one out, give --exclude-class, or import the outline again.",
        )
    return bed, Sources(str(outline.path.absolute()), outline.origin, notes, classes=classes)


def _unused_class_notes(choice: ClassChoice, sources: Sources) -> tuple[str, ...]:
    """No error, since one choice serves a whole folder of beds."""
    pairs = (choice.bed, sources.classes.bed), (choice.left_out, sources.classes.left_out)
    unused = [n for asked, used in pairs for n in asked if class_key(n) not in map(class_key, used)]
    words = f"These classes were asked for, but had no part in this bed: {', '.join(unused)}."
    return (words,) if unused else ()


def _paired_outline(entry: Entry, slide: Slide) -> Outline:
    name, matches = entry.path.name, entry.matches
    if not matches:
        raise NoBedError(
            f"{name} has no bed, and {entry.outlines_folder} has no outline for it. Draw one in "
            f"the viewer, name one {entry.path.stem}.geojson, or give --bed or --whole-tissue."
        )
    latest = [each for each in matches if is_corrected(each.outline)] or list(matches)
    if len(latest) > 1:
        superseded = {_made_from(each.outline, slide) for each in latest}
        latest = [each for each in latest if each.outline.name not in superseded] or latest
    if len(latest) > 1:
        names = ", ".join(each.outline.name for each in latest)
        raise AmbiguousOutlineError(f"{name} has several outlines: {names}. Keep one of them.")
    path, rivals = latest[0].outline, latest[0].rivals
    if rivals:
        remedy = f"Name it {name}{path.suffix}" if rivals[0].name != name else "Rename a slide"
        rival = rivals[0].name if rivals[0].parent == entry.path.parent else rivals[0]
        raise AmbiguousOutlineError(f"{path.name} could be of {name} or of {rival}. {remedy}.")
    outline = read_outline(path, slide)
    for other in (each.outline for each in matches if each.outline != path):
        if outline.origin and outline.origin.name == other.name:
            with suppress(OSError):
                if origin_of(other, other.read_bytes()) != outline.origin:
                    raise AmbiguousOutlineError(
                        f"{other.name} has changed since {path.name} was made from it. "
                        "Keep one of them."
                    )
    return outline


def _made_from(path: Path, slide: Slide) -> str | None:
    """The name of the outline that one of this tool's exports corrects."""
    with suppress(BedError):
        origin = read_outline(path, slide).origin if path.suffix.lower() == ".geojson" else None
        if origin and origin.name != path.name:
            return origin.name
    return None


def _superseded_notes(entry: Entry, outline: Path) -> tuple[str, ...]:
    corrected = outline.with_name(corrected_name(entry.path, entry.has_namesake))
    if is_corrected(outline) or not corrected.is_file():
        return ()
    return (f"This is {outline.name}, as asked. {corrected.name} holds a corrected bed.",)


def _passed_over_notes(entry: Entry, slide: Slide, work: Work) -> tuple[str, ...]:
    """About an outline that has come since the bed was saved, and is not that bed's export."""
    with suppress(BedError, OSError):
        changed_at = max((each.outline.stat().st_mtime for each in entry.matches), default=0)
        if work.bed and work.saved and changed_at > work.saved.timestamp():
            outline = _paired_outline(entry, slide)
            is_known = outline.origin == work.origin
            if outline.is_own and is_corrected(outline.path):
                areas = (bed.on_slide(*slide.size_px) for bed in (outline.to_bed()[0], work.bed))
                is_known = shapely.equals(*areas)
            if not is_known:
                return (f"This is the saved bed. To use {outline.path.name} instead, import it.",)
    return ()
