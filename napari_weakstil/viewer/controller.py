"""What the user can do to a slide, its bed and its reading. Free of Qt and napari."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import dask.array as da
from psygnal import Signal

from napari_weakstil.bed.files import read_outline
from napari_weakstil.bed.outline import ClassChoiceError, Outline
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import WeakstilError
from napari_weakstil.samples.sample import Sample
from napari_weakstil.slide.opening import open_slide
from napari_weakstil.slide.pixel_size import given_pixel_size
from napari_weakstil.slide.pyramid import lazy_pyramid
from napari_weakstil.study.document import Document
from napari_weakstil.viewer.runs import Runs
from napari_weakstil.viewer.state import Settings, State
from napari_weakstil.viewer.store import Store
from napari_weakstil.viewer.worker import Post, Task, Worker


class Controller(Store):
    """Call it on the window's thread. No method blocks, and failures go to the state's message."""

    classes_chosen = Signal(tuple)

    def __init__(self, post: Post, settings: Settings | None = None) -> None:
        super().__init__(State(settings or Settings()))
        self.post = post
        self.runs = Runs(self, post)
        self._files = Worker(post)

    def close(self, wait: bool = False) -> None:
        for worker in (self._files, self.runs.worker):
            worker.close(wait)
        if self.state.document:
            self.state.document.close()

    # Slides

    def open(
        self,
        path: Path,
        outline: Path | None = None,
        mpp: float | None = None,
        classes: Sequence[str] = (),
    ) -> None:
        """`outline` is the starting bed; it is passed over if the slide has saved work."""
        if not self.may_leave():
            return

        def load(task: Task) -> None:
            slide = open_slide(path, mpp)
            _ = slide.fingerprint, slide.why_not_he, slide.remarks
            pyramid = lazy_pyramid(slide)
            # Here, and not on the window's thread when napari makes the layer's thumbnail.
            pyramid[-1].compute()
            task.deliver(lambda: arrived(Sample(slide), pyramid))

        def arrived(case: Sample, pyramid: list[da.Array]) -> None:
            document = self._show(case, pyramid)
            if not outline or not document:
                return
            if not document.bed.is_defined and not document.imported_bed:
                self.import_bed(outline, classes)
            elif document.is_editable and outline.absolute() not in document.imported_files:
                self.tell(f"This is your saved bed. To use {outline.name} instead, import it.")

        def failed(message: str) -> None:
            # The last slide must not stay up under the name of this one.
            self.close_slide()
            self.fail(message)

        self._files.submit(load, failed)
        self.update(opening=path, message="")

    def show_case(self, case: Sample, pyramid: list[da.Array] | None = None) -> None:
        if not self.may_leave():
            return
        self._files.cancel()
        document = self._show(case, pyramid or lazy_pyramid(case.slide))
        if not document or not case.bed:
            return
        if case.bed.whole_tissue:
            self.edit_bed(replace(document.bed, whole_tissue=True))
        elif case.bed.sha256 != document.imported_bed or not document.bed.regions:
            self._import(case.bed, case.bed_file)
        elif case.bed != document.bed:
            self.edit_bed(replace(document.bed, whole_tissue=False))
            self.tell("This is your corrected bed. To start again from the file, import it.")

    def close_slide(self) -> None:
        self._files.cancel()
        self._replace_state(State(self.state.settings))

    def set_pixel_size(self, mpp: float) -> None:
        if document := self.state.document:
            slide = copy.copy(document.slide)
            try:
                slide.pixel_size = given_pixel_size(mpp)
            except WeakstilError as error:
                return self.fail(str(error))
            self._edit(replace(document, slide=slide))
        return None

    def may_leave(self) -> bool:
        """False, once, if the present slide has edits that cannot be saved."""
        if self.state.document and not self.state.is_saved:
            self.commit(self.state.document)
        if self.state.is_saved:
            return True
        warning = " Export the bed now; if you leave this slide again, its last edits are lost."
        self.update(is_saved=True, message=self.state.message + warning)
        return False

    def _show(self, case: Sample, pyramid: list[da.Array]) -> Document | None:
        if self.state.document:
            self.state.document.close()
        try:
            document = (Document.of_sample if case.caption else Document.open)(case.slide)
        except WeakstilError as error:
            self._replace_state(
                State(self.state.settings, message=str(error), message_is_error=True)
            )
            return None
        state = State(
            self.state.settings, document, pyramid, caption=case.caption, lesson=case.lesson
        )
        if not document.is_editable:
            state = replace(state, message=_LOCKED, message_is_error=True)
        self._replace_state(state)
        return document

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
            self._edit(replace(document, history=document.history.undone()))

    def redo(self) -> None:
        if (document := self.state.document) and document.history.future:
            self._edit(replace(document, history=document.history.redone()))

    def import_bed(self, path: Path, classes: Sequence[str] = ()) -> None:
        if not (document := self.state.document) or self.state.opening:
            return self.fail(f"Open the slide that {path.name} was drawn on first.")

        def load(task: Task) -> None:
            outline = read_outline(path, document.slide)
            task.deliver(lambda: self.use_outline(outline, classes))

        self._files.submit(load, self.fail_opening)
        return self.update(opening=path, message="")

    def use_outline(self, outline: Outline, classes: Sequence[str]) -> None:
        try:
            self._import(
                outline.to_bed(classes), outline.path, undecided_outline=None, opening=None
            )
        except ClassChoiceError:
            return self.update(undecided_outline=outline, opening=None)
        except WeakstilError as error:
            return self.fail_opening(str(error))
        return self.classes_chosen.emit(tuple(classes))

    def accept_suggestion(self) -> None:
        if (document := self.state.document) and self.state.suggestion:
            self._import(TumorBed(self.state.suggestion, document.bed.exclusions), suggestion=())

    def _import(self, bed: TumorBed, source: Path | None = None, **changes: Any) -> None:
        if document := self.state.document:
            try:
                imported = document.with_imported(bed, source)
            except WeakstilError as error:
                return self.fail_opening(str(error))
            # An imported bed is safe in its own file, so even a locked slide may show it.
            self._rescore(imported, **changes)
        return None

    def _edit(self, document: Document) -> None:
        if document.is_editable:
            self._rescore(document)
        else:
            self.fail(_LOCKED)

    def _rescore(self, document: Document, **changes: Any) -> None:
        run = self.runs.fresh_run(replace(self.state, document=document))
        self.commit(document, run=run, exclusion_effects=None, message="", **changes)

    # The reading and settings

    def set_reading(self, **changes: Any) -> None:
        if not (document := self.state.document):
            return None
        if not document.is_editable:
            return self.fail(_LOCKED)
        reading = replace(document.reading, **changes)
        if not reading.model_seen:
            reading = replace(reading, blind_stil_percent=reading.stil_percent)
        self.commit(replace(document, reading=reading), message="")
        return self.runs.note_if_seen()

    def configure(self, **changes: Any) -> None:
        self._switch(settings=replace(self.state.settings, **changes))

    def use_paper_method(self, paper_method: bool) -> None:
        self._switch(paper_method=paper_method)

    def _switch(self, **changes: Any) -> None:
        old, new = self.state, replace(self.state, **changes)
        if (old.model_name, old.settings.device) != (new.model_name, new.settings.device):
            changes |= {"run": self.runs.fresh_run(new), "exclusion_effects": None, "message": ""}
        self.update(**changes)
        self.runs.note_if_seen()


_LOCKED = (
    "This slide is open in another window, so it cannot be changed here. "
    "Close it there, then open it again."
)
