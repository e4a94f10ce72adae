"""Write the open slide's bed and results. Free of Qt and napari."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from napari_weakstil.bed.formats.qupath import write_bed
from napari_weakstil.errors import StorageError
from napari_weakstil.results.fields import bed_figures
from napari_weakstil.study.document import Document
from napari_weakstil.study.pairing import corrected_name
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.worker import Task, Worker


def proposed_bed_file(document: Document) -> Path:
    """Where it pairs with the slide, unless other readers would then get it."""
    slide = document.slide.path
    if not document.case:
        return slide.with_name(corrected_name(slide, has_namesake=False))
    entry = document.case.entry
    name = corrected_name(slide, entry.has_namesake)
    if entry.study.is_shared:
        return entry.study.work_folder / name
    paired = [each.outline for each in entry.matches]
    earlier = [path for path in paired if path.name.casefold() == name.casefold()]
    return earlier[0] if earlier else (paired[0] if paired else slide).with_name(name)


def export_bed(state: State, path: Path) -> None:
    if document := state.document:
        refuse_overwriting(path, document.protected_files)
        figures = bed_figures(state.score) if state.score else None
        write_bed(
            document.bed, path, document.slide, origin=document.sources.origin, figures=figures
        )


def refuse_overwriting(path: Path, imported: Sequence[Path]) -> None:
    if path.exists() and any(each.exists() and path.samefile(each) for each in imported):
        raise StorageError(f"{path.name} is an imported outline. Choose another name.")


class Exports:
    """Call it on the window's thread. A report that has begun is finished even on closing."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self.workers: list[Worker] = []

    def results(self, folder: Path, nuclei: bool = False) -> None:
        controller, state = self._controller, self._controller.state
        if (score := state.score) and (document := state.document):

            def write(task: Task) -> None:
                from napari_weakstil.results.files import write_results

                cutoff, findings = state.settings.cutoff_percent, document.work.findings
                has_namesake = bool(document.case and document.case.entry.has_namesake)
                report = write_results(score, folder, cutoff, findings, has_namesake, nuclei=nuclei)
                task.deliver(partial(controller.tell, f"Wrote {report} and its data."))

            controller.tell("Writing…")
            self.workers.append(Worker(controller.post))
            self.workers[-1].submit(write, controller.fail)
