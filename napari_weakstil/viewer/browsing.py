"""Working through a folder of slides. Free of Qt and napari."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from psygnal import Signal

from napari_weakstil.study.pairing import is_folder
from napari_weakstil.study.reading import Status
from napari_weakstil.study.worklist import Entry, list_entries
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.worker import Task, Worker

_REPORT_EVERY_S = 0.2


class Browsing:
    """Call it on the window's thread."""

    listed = Signal()
    entries_changed = Signal(list)
    """With the indices of the entries."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self.worker = Worker(controller.post)
        self.folder: Path | None = None
        self.entries: list[Entry] = []
        self.index = 0
        self.enter_typed_score: Callable[[], bool] = lambda: True
        """Takes in what is typed but not yet entered; False if it is not valid."""
        controller.runs.next_entry = self._next_entry
        controller.changed.connect(self._follow_document)
        controller.classes_chosen.connect(self._keep_classes)

    def open_path(self, path: Path) -> None:
        """A folder may be one slide, or many."""
        (self.open_folder if is_folder(path) else self._controller.open)(path)

    def open_folder(
        self,
        folder: Path,
        outline_folder: Path | None = None,
        mpp: float | None = None,
        classes: Sequence[str] = (),
    ) -> None:
        """Lists the names at once, then opens each file in the background to find its problems."""

        def check(task: Task) -> None:
            entries = [
                replace(e, mpp=mpp, classes=tuple(classes))
                for e in list_entries(folder, outline_folder)
            ]
            task.deliver(partial(self._show_list, folder, list(entries)))
            checked: dict[int, Entry] = {}
            reported_at, has_started = time.monotonic(), False
            for index, entry in enumerate(entries):
                task.checkpoint()
                checked[index] = entry.checked()
                is_last = index == len(entries) - 1
                if not has_started and (checked[index].status is Status.TO_DO or is_last):
                    has_started = True
                    task.deliver(partial(self._start_at, index))
                if is_last or time.monotonic() - reported_at > _REPORT_EVERY_S:
                    task.deliver(partial(self._merge, checked))
                    checked, reported_at = {}, time.monotonic()

        if not self._controller.may_leave():
            return
        self._controller.close_slide()
        self.worker.submit(check, self._controller.fail_opening)
        self._controller.update(opening=folder)

    def go_to(self, index: int) -> None:
        if self.enter_typed_score() and 0 <= index < len(self.entries):
            entry = self.entries[index]
            self._controller.open(entry.path, entry.outline, entry.mpp, entry.classes)
            if self._controller.state.opening == entry.path:
                previous, self.index = self.index, index
                self.entries_changed.emit([previous, index])

    def step(self, offset: int) -> None:
        self.go_to(self.index + offset)

    def finish_slide(self) -> None:
        state = self._controller.state
        if state.document and not state.opening and self.enter_typed_score():
            self._controller.set_reading(status=Status.DONE)
            self.step(1)

    def _keep_classes(self, classes: tuple[str, ...]) -> None:
        """A choice holds for the whole folder; a file without those classes asks again."""
        if classes:
            self.entries[:] = [replace(entry, classes=classes) for entry in self.entries]

    def _next_entry(self) -> Entry | None:
        return self.entries[self.index + 1] if self.index + 1 < len(self.entries) else None

    def _show_list(self, folder: Path, entries: list[Entry]) -> None:
        self.folder, self.entries, self.index = folder, entries, 0
        self.listed.emit()

    def _start_at(self, index: int) -> None:
        """The first slide still to do, unless the reader has already picked one."""
        if self._controller.state.opening == self.folder:
            self.go_to(index)

    def _merge(self, checked: dict[int, Entry]) -> None:
        # An entry that has been opened since knows better.
        fresh = [index for index in checked if self.entries[index].status is None]
        for index in fresh:
            self.entries[index] = replace(checked[index], classes=self.entries[index].classes)
        self.entries_changed.emit(fresh)

    def _follow_document(self) -> None:
        document = self._controller.state.document
        if document and self.entries and document.slide.path == self.entries[self.index].path:
            entry = self.entries[self.index].with_work(document.slide, document.work)
            if entry != self.entries[self.index]:
                self.entries[self.index] = entry
                self.entries_changed.emit([self.index])
