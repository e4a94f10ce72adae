"""What the user can do to a slide, its bed and its reading. Free of Qt and napari."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

import dask.array as da

from napari_weakstil.bed.files import read_outline
from napari_weakstil.bed.outline import ClassChoice, ClassChoiceError, ClassUse, Outline
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import StorageError, WeakstilError
from napari_weakstil.samples.sample import Sample
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.opening import open_slide
from napari_weakstil.slide.pyramid import lazy_pyramid
from napari_weakstil.study.case import Case, NoBedError, open_case
from napari_weakstil.study.document import Document
from napari_weakstil.study.entries import entry_in, slide_entry
from napari_weakstil.study.pairing import STUDY_FILE
from napari_weakstil.study.reading import Blinding, Reading, parse_percent
from napari_weakstil.study.work import Work
from napari_weakstil.viewer.runs import Runs
from napari_weakstil.viewer.state import Changes, Doorstep, Settings, State, View
from napari_weakstil.viewer.store import Store, with_document
from napari_weakstil.viewer.tools import Pen, Role, Tool
from napari_weakstil.viewer.worker import Post, Task, Worker


@dataclass(frozen=True)
class Start:
    """Edits that the user asks for along with a slide. They are saved like any other."""

    outline: Path | None = None
    classes: ClassChoice | None = None
    whole_tissue: bool = False
    mpp: float | None = None


class Controller(Store):
    """Call it on the window's thread. No method blocks, and failures go to the state's message."""

    def __init__(self, post: Post, settings: Settings | None = None) -> None:
        super().__init__(State(settings or Settings()))
        self.post = post
        self.runs = Runs(self, post)
        self._files = Worker(post)
        self._warned_of: Work | None = None
        """Work that could not be saved, and may now be left."""
        self.is_blinded_by_slide = False
        """And not by the user, so it does not go on to other slides and folders."""

    def close(self, wait: bool = False) -> None:
        for worker in (self._files, self.runs.worker):
            worker.close(wait)
        if document := self.state.document:
            if not self.state.is_saved:
                # The last try, while the slide is still claimed.
                self.state = replace(self.state, is_saved=True)
                with suppress(StorageError):
                    document.save()
            document.close()

    # Slides

    def open(
        self, what: Path | Slide, start: Start | None = None, pyramid: list[da.Array] | None = None
    ) -> None:
        """`pyramid` is that of a slide that is open already."""
        if not self.may_leave():
            return
        path = what.path if isinstance(what, Slide) else what.absolute()
        worklist = self.state.worklist

        def load(task: Task) -> None:
            slide = what if isinstance(what, Slide) else open_slide(path)
            if worklist and worklist.study.holds(slide.path):
                listed = [row.entry.path for row in worklist.rows]
                entry = entry_in(worklist.study, slide.path, listed)
            elif (entry := slide_entry(slide.path)).study.is_shared:
                doorstep = Doorstep(entry.study, first_slide=slide.path)
                return task.deliver(lambda: self.close_slide(doorstep=doorstep))
            case = open_case(entry, slide=slide)
            _ = case.slide.why_not_he, case.slide.remarks
            levels = pyramid or lazy_pyramid(slide)
            # Here, and not on the window's thread when napari makes the layer's thumbnail.
            levels[-1].compute()
            return task.deliver(lambda: self._show(case, slide, levels, start or Start()))

        self._files.submit(load, self._fail_slide)
        self.update(opening=path, message="")

    def show_sample(self, sample: Sample, pyramid: list[da.Array] | None = None) -> None:
        if self.may_leave():
            self._files.cancel()
            document = Document.of_sample(sample.slide, sample.bed)
            pyramid = pyramid or lazy_pyramid(sample.slide)
            self._replace_state(
                replace(
                    self.state.without_slide(),
                    document=document,
                    pyramid=pyramid,
                    sample=sample,
                    paper_method=bool(sample.lesson),
                )
            )

    def close_slide(self, **changes: Unpack[Changes]) -> None:
        self._files.cancel()
        self._replace_state(replace(self.state.without_slide(), **changes))

    def set_pixel_size(self, mpp: float | None) -> None:
        """None goes back to the file's own."""
        if not (document := self.state.document):
            return
        if document.why_locked:
            self.fail(document.why_locked)
        elif mpp is not None:
            try:
                self._rescore(document.with_mpp(mpp))
            except WeakstilError as error:
                self.fail(str(error))
        elif document.work.given_mpp and document.case:
            self.commit(replace(document, work=replace(document.work, given_mpp=None)))
            self.open(document.slide.path)

    def may_leave(self) -> bool:
        """False if the typed score is none, and once if there are edits that cannot be saved."""
        if not self.enter_score():
            return False
        if (document := self.state.document) and not self.state.is_saved:
            self.commit(document)
        if self.state.is_saved or not document or document.work == self._warned_of:
            return True
        self._warned_of = document.work
        warning = " Export the bed now; if you leave this slide again, its last edits are lost."
        self.update(message=self.state.message + warning)
        return False

    def _fail_slide(self, message: str) -> None:
        """The last slide must not stay up under the name of this one."""
        self.close_slide(message=message, message_is_error=True)

    def _show(self, case: Case, unscaled: Slide, pyramid: list[da.Array], start: Start) -> None:
        if self.state.document:
            self.state.document.close()
        try:
            document = Document.open(case, unscaled)
        except WeakstilError as error:
            return self._fail_slide(str(error))
        state = replace(with_document(self.state.without_slide(), document), pyramid=pyramid)
        # A slide of a folder that is read blind is blind when it is opened alone too.
        is_elsewhere = not state.worklist or state.worklist.index is None
        if self.is_blinded_by_slide or (is_elsewhere and state.settings.blinding is Blinding.OPEN):
            blinding = case.entry.study.blinding
            state = replace(state, settings=replace(state.settings, blinding=blinding))
            self.is_blinded_by_slide = blinding is not Blinding.OPEN
        problem = None if start.outline or start.whole_tissue else document.bed_problem
        if isinstance(problem, ClassChoiceError) and not document.why_bed_is_locked:
            state = replace(state, undecided_outline=problem.outline)
        elif problem and not isinstance(problem, NoBedError):
            state = replace(state, message=str(problem), message_is_error=True)
        if document.why_locked:
            state = replace(state, message=document.why_locked, message_is_error=True)
        self._replace_state(replace(state, opening=start.outline))
        if start.mpp is not None:
            self.set_pixel_size(start.mpp)
        if start.whole_tissue:
            self.edit_bed(replace(document.bed, whole_tissue=True))
        if start.classes and (undecided := self.state.undecided_outline):
            self.use_outline(undecided, start.classes)
        if start.outline:
            read = partial(read_outline, start.outline, document.slide)
            self._read(start.outline, read, partial(self._start_from, classes=start.classes))
        return None

    def _replace_state(self, state: State) -> None:
        if self.state.document:
            self.state.document.close()
        self.state = state
        self.runs.restart()

    # The bed

    def edit_bed(self, bed: TumorBed) -> None:
        if (document := self.state.document) and bed != document.bed:
            self._edit(document.with_bed(bed))

    def undo(self) -> None:
        if (document := self.state.document) and document.history.past:
            self._edit(document.with_history(document.history.undone()))

    def redo(self) -> None:
        if (document := self.state.document) and document.history.future:
            self._edit(document.with_history(document.history.redone()))

    def import_bed(self, path: Path) -> None:
        if not self.state.document or self.state.opening:
            return self.fail(f"Open the slide that {path.name} was drawn on first.")
        return self.import_from(path, partial(read_outline, path, self.state.document.slide))

    def import_from(self, name: Path, read: Callable[[], Outline]) -> None:
        self._read(name, read, self.use_outline)

    def use_outline(self, outline: Outline, classes: ClassChoice | None = None) -> None:
        """A choice of classes holds for the folder's other outlines too."""
        try:
            bed, used = outline.to_bed(classes)
        except ClassChoiceError:
            return self.update(undecided_outline=outline, opening=None)
        self._import(bed, outline, used, undecided_outline=None, opening=None)
        if classes and (worklist := self.state.worklist) and worklist.index is not None:
            self._change_study(**worklist.study.settings.classes_after(classes))
        return None

    def accept_suggestion(self) -> None:
        if (document := self.state.document) and (regions := self.state.shown_suggestion):
            self._import(TumorBed(regions, document.bed.exclusions), None, None, suggestion=())

    def _read(
        self, name: Path, read: Callable[[], Outline], then: Callable[[Outline], object]
    ) -> None:
        self._files.submit(lambda task: task.deliver(partial(then, read())), self.fail_opening)
        self.update(opening=name)

    def _start_from(self, outline: Outline, classes: ClassChoice | None) -> None:
        """The outline that the present bed was made from does not undo its corrections."""
        if not (document := self.state.document):
            return None
        try:
            bed, _ = outline.to_bed(classes)
        except WeakstilError:
            return self.use_outline(outline, classes)
        is_origin = not classes and not outline.is_own and outline.origin == document.sources.origin
        is_imported = bed.uncorrected.sha256 == document.work.imported_bed
        if not document.bed.regions or not (is_origin or is_imported):
            return self.use_outline(outline, classes)
        self.edit_bed(replace(document.bed, whole_tissue=False))
        corrected = "This is the corrected bed. To start again from the file, import it."
        return self.update(
            opening=None,
            message=corrected if bed not in (document.bed, document.bed.uncorrected) else "",
            message_is_error=False,
        )

    def _import(
        self,
        bed: TumorBed,
        outline: Outline | None,
        used: ClassUse | None,
        **changes: Unpack[Changes],
    ) -> None:
        if not (document := self.state.document):
            return None
        if document.why_bed_is_locked:
            return self.fail_opening(document.why_bed_is_locked)
        try:
            imported, copy = document.with_imported(bed, outline, used)
        except WeakstilError as error:
            return self.fail_opening(str(error))
        self._rescore(imported, **changes)
        if copy and self.state.is_saved:
            self.tell(f"Undo brings back the bed that this replaces. It is also kept as {copy}.")
        return None

    def _edit(self, document: Document) -> None:
        present = self.state.document
        only_corrects = present and present.bed.uncorrected == document.bed.uncorrected
        if why := document.why_locked if only_corrects else document.why_bed_is_locked:
            self.fail(why)
        else:
            self._rescore(document)

    def _rescore(self, document: Document, **changes: Unpack[Changes]) -> None:
        changes["run"] = self.runs.fresh_run(replace(self.state, document=document))
        changes["exclusion_effects"], changes["proposal"], changes["message"] = None, None, ""
        self.commit(document, **changes)

    # The reading

    def set_reading(self, change: Callable[[Reading], Reading]) -> None:
        if not (document := self.state.document):
            return None
        if document.why_locked:
            return self.fail(document.why_locked)
        self.commit(document.with_reading(change(document.reading)), message="")
        return self.runs.note_if_seen()

    def enter_score(self) -> bool:
        """Take in what has been typed. False, and the text stays, if it is no percentage."""
        if (text := self.state.typed_score) is None:
            return True
        try:
            percent = parse_percent(text)
        except ValueError:
            self.fail(f"'{text.strip()}' is not a percentage. Type a number from 0 to 100.")
            return False
        self.state = replace(self.state, typed_score=None)
        self.set_reading(lambda reading: replace(reading, stil_percent=percent))
        return True

    # Settings and the view

    def configure(self, settings: Settings) -> None:
        """They are remembered for the folder that is open."""
        old, shared = self.state.settings, self.state.shared_study
        if shared and replace(settings, device=old.device) != old:
            return self.fail(f"The study sets that, in {shared.folder / STUDY_FILE}.")
        self.is_blinded_by_slide &= settings.blinding is old.blinding
        self._switch(settings=settings)
        if not shared:
            self._change_study(
                model=settings.model,
                cutoff_percent=settings.cutoff_percent,
                **({} if self.is_blinded_by_slide else {"blinding": settings.blinding}),
            )
        return None

    def use_paper_method(self, paper_method: bool) -> None:
        self._switch(paper_method=paper_method)

    def look(self, change: Callable[[View], View]) -> None:
        self.update(view=change(self.state.view))

    def change_pen(self, change: Callable[[Pen], Pen]) -> None:
        self.look(lambda view: replace(view, pen=change(view.pen), is_on_users_layer=False))

    def use_tool(self, tool: Tool) -> None:
        """Where the bed is someone else's, drawing can only be correcting."""
        is_locked = tool.draws and self.state.document and self.state.document.why_bed_is_locked
        self.change_pen(
            lambda pen: replace(pen, tool=tool, role=Role.CORRECT if is_locked else pen.role)
        )

    def use_role(self, role: Role) -> None:
        """A role is of no use without a drawing tool, and corrections are painted."""
        pen = self.state.view.pen
        tool = pen.tool if pen.tool.draws and pen.tool is not Tool.ERASER else Tool.LASSO
        if role is Role.CORRECT and (pen.role is not role or tool is not pen.tool):
            tool = Tool.BRUSH
        self.change_pen(lambda pen: replace(pen, role=role, tool=tool))

    def _switch(self, **changes: Unpack[Changes]) -> None:
        old, new = self.state, replace(self.state, **changes)
        causes = [
            (s.model_name, s.settings.device, s.settings.blinding is Blinding.NEVER)
            for s in (old, new)
        ]
        if causes[0] != causes[1]:
            changes["run"], changes["exclusion_effects"] = self.runs.fresh_run(new), None
            changes["message"], changes["model_fingerprint"], changes["proposal"] = "", "", None
        self.update(**changes)
        self.runs.note_if_seen()

    def _change_study(self, **settings: object) -> None:
        """Only the lead writes to a shared study's file."""
        if worklist := self.state.worklist:
            study = worklist.study.changed(**settings)
            self.update(worklist=replace(worklist, study=study))
            try:
                if study.is_lead:
                    study.remember(*settings)
            except WeakstilError as error:
                self.fail(str(error))
