"""Long jobs on a whole study: exporting, refitting and founding. Free of Qt and napari."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_weakstil.errors import WeakstilError
from napari_weakstil.plurals import count_of
from napari_weakstil.study.entries import Entry, study_entries
from napari_weakstil.study.founding import new_study
from napari_weakstil.study.reading import Blinding
from napari_weakstil.study.study import Study
from napari_weakstil.study.work import Work, WorkFile
from napari_weakstil.study.worklist import model_fingerprint, with_shown_score
from napari_weakstil.viewer.browsing import Browsing
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.exports import refuse_overwriting
from napari_weakstil.viewer.state import Chore, Settings
from napari_weakstil.viewer.worker import Task, Worker

if TYPE_CHECKING:
    from napari_weakstil.batch.outcomes import Outcome, Pass

_REPORT_EVERY_S = 0.1


class _Job:
    """What a chore has at hand, on its own thread."""

    def __init__(self, task: Task, controller: Controller, study: Study, words: str) -> None:
        self.task, self.study, self.words = task, study, words
        self.settings: Settings = controller.state.settings
        self._controller, self._reported_at = controller, 0.0

    def report(self, done: int = 0, due: int = 0) -> None:
        self.task.checkpoint()
        if time.monotonic() - self._reported_at > _REPORT_EVERY_S:
            self._reported_at, chore = time.monotonic(), Chore(self.words, done, due)
            self.task.deliver(lambda: self._controller.update(chore=chore))

    def through(self, entries: list[Entry]) -> "Pass":
        """Others' work is for a lead who is not blind."""
        from napari_weakstil.batch.outcomes import Pass
        from napari_weakstil.model.file import load_model

        blinding = self.settings.blinding
        readers = self.study.people if self.study.is_lead and blinding is Blinding.OPEN else ()
        model = load_model(self.settings.model)
        return Pass(entries, model, self.settings.device, readers, blinding.hides, self.report)


class Chores:
    """Call it on the window's thread. One runs at a time."""

    def __init__(self, controller: Controller, browsing: Browsing) -> None:
        self._controller, self._browsing = controller, browsing
        self.worker = Worker(controller.post)

    def cancel(self) -> None:
        self.worker.cancel()
        self._controller.update(chore=None)
        self._controller.tell("Cancelled.")

    def export_table(self, path: Path) -> None:
        def write(job: _Job) -> Callable[[], object]:
            from napari_weakstil.batch.handover import gather
            from napari_weakstil.batch.study_table import write_study_table

            entries = study_entries(job.study)
            refuse_overwriting(path, [each.outline for entry in entries for each in entry.matches])
            cutoff, note = job.settings.cutoff_percent, partial(self._note_seen, job)
            rows, gathered = gather(job.study, job.through(entries), cutoff, note)
            plot = write_study_table(rows, gathered.readings(), path)
            return partial(
                self._controller.tell, f"Wrote {path}{f' and {plot.name}' if plot else ''}."
            )

        self._start("Scoring for the table", write)

    def export_all(self, folder: Path) -> None:
        def write(job: _Job) -> Callable[[], object]:
            from napari_weakstil.batch.handover import export_name, export_study, is_free_for_export

            name = export_name(job.study.reader)
            target = folder if is_free_for_export(folder) else folder / name
            through, note = job.through(study_entries(job.study)), partial(self._note_seen, job)
            done = export_study(job.study, through, job.settings.cutoff_percent, target, note)
            words = done.words(target)
            if done.problems:
                count = count_of(len(done.problems), "has", "have")
                words += f" study.csv says why {count} no report."
            return partial(self._controller.tell, words)

        self._start("Exporting", write)

    def found_study(self, folder: Path, fields: dict[str, Any]) -> None:
        """Of the folder that is open, with its model and cut-off."""

        def make(job: _Job) -> Callable[[], object]:
            chosen = {"model": job.settings.model, "cutoff_percent": job.settings.cutoff_percent}
            made = new_study(folder, job.study.folder, None, chosen | fields, job.report)
            return partial(self._browsing.open_folder, made.folder)

        self._start("Making the study", make)

    def refit(self) -> None:
        """The model changes only if the reader then says so."""

        def fit(job: _Job) -> Callable[[], object]:
            from napari_weakstil.model.devices import choose_device
            from napari_weakstil.model.file import load_model
            from napari_weakstil.training.refit import refit

            def report(words: str) -> None:
                job.words = words
                job.report()

            model, device = load_model(job.settings.model), choose_device(job.settings.device)
            result = refit(study_entries(job.study), model, device, report)
            return lambda: self._controller.update(refit=result)

        if self._controller.state.settings.blinding is Blinding.NEVER:
            self._controller.fail("Refitting would show how the model compares with you.")
        else:
            self._start("Starting", fit)

    def accept_refit(self) -> None:
        controller = self._controller

        def switch(path: Path) -> None:
            controller.update(refit=None)
            if controller.state.shared_study:
                controller.tell(f"Saved {path}. The study keeps its own model.")
            else:
                controller.configure(replace(controller.state.settings, model=str(path)))
                controller.tell(f"Now scoring with {path}.")

        if result := controller.state.refit:
            self._start("Saving", lambda _: partial(switch, result.save()))

    def _start(self, words: str, run: Callable[[_Job], Callable[[], object]]) -> None:
        """`run` returns what to do on the window's thread once it has ended."""
        controller = self._controller
        if not controller.enter_score() or not (worklist := controller.state.worklist):
            return

        def end(then: Callable[[], object]) -> None:
            controller.update(chore=None)
            now = controller.state.worklist
            if now and (now.study.folder, now.study.reader) == (study.folder, study.reader):
                then()

        def work(task: Task) -> None:
            task.deliver(partial(end, run(_Job(task, controller, study, words))))

        def failed(message: str) -> None:
            controller.update(chore=None, message=message, message_is_error=True)

        study = worklist.study
        self.worker.submit(work, failed)
        controller.update(chore=Chore(words), message="")

    def _note_seen(self, job: _Job, outcome: "Outcome") -> None:
        """A score in the reader's own table has been seen, as much as one on screen."""
        case, score, controller = outcome.case, outcome.score, self._controller
        if not case or not score or case.entry.study.reader != job.study.reader:
            return
        model, file = (
            model_fingerprint(job.settings.model),
            WorkFile(case.slide, job.study.work_folder),
        )

        def note() -> None:
            # The slide that is open holds its claim, and has noted this itself.
            with suppress(WeakstilError), file.claimed():
                before = file.load() or Work()
                if (work := with_shown_score(before, score, model)) != before:
                    file.save(work)
                if worklist := controller.state.worklist:
                    now = replace(case, work=work)
                    controller.update(worklist=worklist.with_case(now))

        job.task.deliver(note)
