"""Refit the head on the reader's scores in the background. Free of Qt and napari."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from psygnal import Signal

from napari_weakstil.study.worklist import Entry
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.worker import Task, Worker

if TYPE_CHECKING:
    from napari_weakstil.training.refit import Refit


class Refitting:
    """Call it on the window's thread. The model changes only if the reader says so."""

    changed = Signal()

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self.worker = Worker(controller.post)
        self.activity = ""
        self.result: Refit | None = None

    def start(self, entries: Sequence[Entry]) -> None:
        settings, entries = self._controller.state.settings, list(entries)

        def run(task: Task) -> None:
            from napari_weakstil.model.devices import choose_device
            from napari_weakstil.model.file import load_model
            from napari_weakstil.training.refit import refit

            def report(activity: str) -> None:
                task.checkpoint()
                if activity != self.activity:
                    task.deliver(partial(self._show, activity))

            result = refit(
                entries, load_model(settings.model), choose_device(settings.device), report
            )
            task.deliver(partial(self._show, result=result))

        self._submit(run, "Starting…")

    def accept(self) -> None:
        if result := self.result:

            def save(task: Task) -> None:
                task.deliver(partial(switch, str(result.save())))

            def switch(path: str) -> None:
                self._show()
                self._controller.configure(model=path)
                self._controller.tell(f"Now scoring with {path}.")

            self._submit(save, "Saving…", result)

    def dismiss(self) -> None:
        self.worker.cancel()
        self._show()

    def _submit(
        self, job: Callable[[Task], None], activity: str, kept: "Refit | None" = None
    ) -> None:
        def failed(message: str) -> None:
            self._show(result=kept)
            self._controller.fail(message)

        self.worker.submit(job, failed)
        self._show(activity)

    def _show(self, activity: str = "", result: "Refit | None" = None) -> None:
        self.activity, self.result = activity, result
        self.changed.emit()
