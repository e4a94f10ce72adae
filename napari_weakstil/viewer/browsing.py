"""Working through a study or a folder of slides. Free of Qt and napari."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from napari_weakstil.errors import StorageError, StudyError
from napari_weakstil.study.entries import study_entries
from napari_weakstil.study.pairing import STUDY_FILE, is_folder
from napari_weakstil.study.reading import Blinding, Status
from napari_weakstil.study.study import Study, is_study, open_study, own_study
from napari_weakstil.study.worklist import Arrangement, Row, Worklist, list_rows
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import Doorstep, Settings
from napari_weakstil.viewer.worker import Task, Worker

_REPORT_EVERY_S = 0.2


class Browsing:
    """Call it on the window's thread."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self.worker = Worker(controller.post)

    def open_path(self, path: Path) -> None:
        """A folder may be one slide, or many."""
        path = path.parent if path.name == STUDY_FILE else path
        if is_study(path) or is_folder(path):
            self.open_folder(path)
        else:
            self._controller.open(path)

    def open_folder(
        self,
        folder: Path,
        reader: str | None = None,
        given: dict[str, Any] | None = None,
        first_slide: Path | None = None,
    ) -> None:
        """`given` are settings, which a plain folder takes and remembers."""
        state = self._controller.state
        present = Settings() if state.shared_study else state.settings
        if self._controller.is_blinded_by_slide:
            present = replace(present, blinding=Blinding.OPEN)

        def find() -> Study:
            study = open_study(folder, reader)
            if not study.is_shared:
                return _adopted(study, present, given or {})
            if given:
                raise StudyError(
                    f"A study takes no such options. Edit {study.folder / STUDY_FILE}."
                )
            return study

        self._enter(folder, find, reader, first_slide)

    def answer_reader(self, reader: str) -> None:
        if doorstep := self._controller.state.doorstep:
            self.open_folder(doorstep.study.folder, reader, first_slide=doorstep.first_slide)

    def answer_slides(self, folder: Path) -> None:
        if doorstep := self._controller.state.doorstep:

            def find() -> Study:
                study = doorstep.study.with_slides_in(folder)
                # An archive cannot be written to, and asks again next time.
                with suppress(StorageError):
                    study.remember("slides")
                return study

            self._enter(doorstep.study.folder, find, doorstep.reader, None, doorstep)

    def go_to(self, index: int) -> None:
        controller = self._controller
        if worklist := controller.state.worklist:
            path = worklist.rows[index].entry.path
            controller.open(path)
            if controller.state.opening == path and (worklist := controller.state.worklist):
                controller.update(worklist=replace(worklist, place=index))

    def step(self, offset: int) -> None:
        """Through the slides as they are listed."""
        worklist = self._controller.state.worklist
        if self._controller.enter_score() and worklist:
            index = worklist.neighbor(offset)
            if index is not None:
                self.go_to(index)

    def finish_slide(self) -> None:
        controller = self._controller
        if controller.state.opening or not controller.enter_score():
            return
        state = controller.state
        if not state.document or not state.worklist or state.worklist.index is None:
            controller.fail("This slide is not in the worklist. Choose one that is.")
        elif state.document.why_locked:
            controller.fail(state.document.why_locked)
        elif (reading := state.document.reading).status is Status.NOT_ASSESSABLE:
            self.step(1)
        elif reading.stil_percent is None and state.settings.blinding is not Blinding.OPEN:
            controller.fail("Enter your own score first, or mark the slide not assessable.")
        else:
            controller.set_reading(lambda reading: replace(reading, status=Status.DONE))
            self.step(1)

    def arrange(self, change: Callable[[Arrangement], Arrangement]) -> None:
        state = self._controller.state
        if worklist := state.worklist:
            worklist = replace(worklist, arrangement=change(worklist.arrangement))
            self._controller.update(
                worklist=worklist.arranged(state.model_fingerprint, state.settings.blinding)
            )

    def _enter(
        self,
        folder: Path,
        find: Callable[[], Study],
        reader: str | None,
        first_slide: Path | None,
        back_to: Doorstep | None = None,
    ) -> None:
        """Lists the names at once, then opens each file in the background to find its problems."""
        controller = self._controller

        def run(task: Task) -> None:
            study = find()
            named = reader or (study.reader if len(study.people) < 2 else None)
            if study.is_shared and not (named and study.slides_folder):
                doorstep = Doorstep(study, named, first_slide)
                return task.deliver(lambda: controller.update(doorstep=doorstep, opening=None))
            entries = study_entries(study)
            rows, last = list_rows(study, entries)
            _guard_blinding(study)
            missing = study.missing_words([entry.path for entry in entries])
            worklist = Worklist.of(study, rows, missing)
            task.deliver(partial(self._show, worklist))
            start = worklist.index_at(first_slide) if first_slide else None
            if start is None and last is not None and rows[last].reading.status is Status.TO_DO:
                start = last
            return self._check(task, folder, list(rows), start)

        def failed(message: str) -> None:
            controller.update(doorstep=back_to)
            controller.fail_opening(message)

        if controller.may_leave():
            self.worker.submit(run, failed)
            controller.close_slide(worklist=None, refit=None, opening=folder)

    def _check(self, task: Task, folder: Path, rows: list[Row], start: int | None) -> None:
        """With no slide to `start` on, it is the first still to do."""
        for index, row in enumerate(rows):
            if start is None and row.reading.status is Status.TO_DO:
                task.checkpoint()
                rows[index] = row.checked()
                start = index if rows[index].reading.status is Status.TO_DO else None
        task.deliver(partial(self._start_at, folder, start or 0))
        checked: dict[int, Row] = {}
        reported_at = time.monotonic()
        for index, row in enumerate(rows):
            task.checkpoint()
            checked[index] = row if row.is_checked else row.checked()
            if index == len(rows) - 1 or time.monotonic() - reported_at > _REPORT_EVERY_S:
                task.deliver(partial(self._merge, checked))
                checked, reported_at = {}, time.monotonic()

    def _show(self, worklist: Worklist) -> None:
        controller, study = self._controller, worklist.study
        device = controller.state.settings.device
        settings = Settings(study.model, device, study.settings.cutoff_percent, study.blinding)
        opening, controller.is_blinded_by_slide = controller.state.opening, False
        controller.close_slide(worklist=worklist, settings=settings, opening=opening)

    def _start_at(self, folder: Path, index: int) -> None:
        """Unless the reader has already picked a slide."""
        if self._controller.state.opening == folder:
            self.go_to(index)

    def _merge(self, checked: dict[int, Row]) -> None:
        if worklist := self._controller.state.worklist:
            # A row whose slide has been opened since knows better.
            fresh = {i: row for i, row in checked.items() if not worklist.rows[i].is_checked}
            self._controller.update(worklist=worklist.with_rows(fresh))


def _adopted(study: Study, present: Settings, given: dict[str, Any]) -> Study:
    """A plain folder comes back as it was left. A new one goes on with the window's settings."""
    carried: dict[str, Any] = {"model": present.model, "cutoff_percent": present.cutoff_percent}
    changes = {k: v for k, v in carried.items() if k not in study.settings.model_fields_set}
    if study.settings.blinding is Blinding.OPEN:
        changes["blinding"] = present.blinding
    study = study.changed(**changes | given)
    study.slides()
    with suppress(StorageError):
        study.remember(*changes | given)
    return study


def _guard_blinding(study: Study) -> None:
    """Or a slide that is opened by itself, from outside the study, would show the model."""
    if study.is_shared and study.slides_folder and study.blinding is not Blinding.OPEN:
        with suppress(StorageError):
            own_study(study.slides_folder).changed(blinding=Blinding.NEVER).remember("blinding")
