"""Write beds, results and the study table in the background. Free of Qt and napari."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from napari_weakstil.bed.formats.qupath import write_bed
from napari_weakstil.errors import StorageError
from napari_weakstil.study.worklist import Entry
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.worker import Task, Worker


def export_bed(state: State, path: Path) -> None:
    if state.document:
        refuse_overwriting(path, state.document.imported_files)
        write_bed(state.document.bed, path, state.document.slide)


def refuse_overwriting(path: Path, imported: Sequence[Path]) -> None:
    if path.exists() and any(each.exists() and path.samefile(each) for each in imported):
        raise StorageError(f"{path.name} is an imported outline. Choose another name.")


class Exports:
    """Call it on the window's thread. A report that has begun is finished even on closing."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self._table_worker = Worker(controller.post)
        self.workers = [self._table_worker]

    def results(self, folder: Path, nuclei: bool = False) -> None:
        state = self._controller.state
        if (score := state.score) and (document := state.document):

            def write(_: Task) -> str:
                from napari_weakstil.results.files import write_results

                cutoff_percent, findings = (
                    state.settings.cutoff_percent,
                    document.reading.findings(),
                )
                report = write_results(score, folder, cutoff_percent, findings, nuclei=nuclei)
                return f"Wrote {report} and its data."

            self.workers.append(Worker(self._controller.post))
            self._start(self.workers[-1], write)

    def table(self, entries: Sequence[Entry], path: Path) -> None:
        settings, entries = self._controller.state.settings, list(entries)

        def write(task: Task) -> str:
            from napari_weakstil.batch.study_rows import cohort_row, write_table
            from napari_weakstil.model.file import load_model

            refuse_overwriting(path, [entry.outline for entry in entries if entry.outline])
            model, rows = load_model(settings.model), []
            for number, entry in enumerate(entries, 1):
                task.checkpoint()
                task.deliver(
                    partial(self._controller.tell, f"Table: slide {number} of {len(entries)}…")
                )
                rows.append(
                    cohort_row(
                        entry, model, settings.device, settings.cutoff_percent, settings.blind,
                        task.checkpoint,
                    )
                )  # fmt: skip
            plot = write_table(rows, path)
            return f"Wrote {path}{f' and {plot.name}' if plot else ''}."

        self._start(self._table_worker, write)

    def _start(self, worker: Worker, write: Callable[[Task], str]) -> None:
        self._controller.tell("Writing…")
        worker.submit(
            lambda task: task.deliver(partial(self._controller.tell, write(task))),
            self._controller.fail,
        )
