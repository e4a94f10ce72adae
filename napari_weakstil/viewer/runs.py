"""Keeps the score in step with the slide, the bed and the model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from psygnal import Signal

from napari_weakstil.bed.tumor_bed import WHOLE_TISSUE
from napari_weakstil.scoring.progress import Progress
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.suggestion import suggest_regions
from napari_weakstil.study.worklist import Entry
from napari_weakstil.viewer.engine import Engine
from napari_weakstil.viewer.state import Running, State, Stopped
from napari_weakstil.viewer.store import Store
from napari_weakstil.viewer.worker import Post, Task, Worker


class Runs:
    """Call it on the window's thread."""

    model_ready = Signal()

    def __init__(self, store: Store, post: Post) -> None:
        self._store = store
        self._engine = Engine()
        self.worker = Worker(post)
        self.next_entry: Callable[[], Entry | None] = lambda: None

    def fresh_run(self, state: State) -> Running | None:
        """Start scoring what `state` describes, and return the run to show with it."""
        self.worker.submit(partial(self._score, state, self.next_entry()), self._failed)
        document = state.document
        return (
            Running() if document and document.has_pixel_size and document.bed.is_defined else None
        )

    def restart(self) -> None:
        self._store.update(run=self.fresh_run(self._store.state), exclusion_effects=None)

    def cancel(self) -> None:
        state = self._store.state
        if isinstance(state.run, Running):
            if state.run.is_suggestion:
                return self.restart()
            self.worker.cancel()
            self._store.update(run=Stopped(state.progress))
        return None

    def suggest_bed(self) -> None:
        state = self._store.state
        if not (document := state.document):
            return

        def finish(**changes: object) -> None:
            self._store.update(run=self.fresh_run(self._store.state), **changes)

        def suggest(task: Task) -> None:
            def show(progress: Progress) -> None:
                task.deliver(lambda: self._store.update(run=Running(progress, is_suggestion=True)))

            scorer = self._engine.scorer(document.slide, state.model_name, state.settings.device)
            regions = suggest_regions(scorer.score(WHOLE_TISSUE, show, task.checkpoint))
            task.deliver(lambda: finish(suggestion=regions))

        self.worker.submit(suggest, lambda error: finish(message=error, message_is_error=True))
        self._store.update(run=Running(is_suggestion=True), message="")

    def _score(self, state: State, next_entry: Entry | None, task: Task) -> None:
        def show(run: Running | SlideScore) -> None:
            task.deliver(lambda: self._show(run))

        document, model, device = state.document, state.model_name, state.settings.device
        if document and document.has_pixel_size and document.bed.is_defined:
            scorer = self._engine.scorer(document.slide, model, device)
            score = scorer.score(document.bed, lambda p: show(Running(p)), task.checkpoint)
            show(score)
            effects = scorer.exclusion_effects(score, task.checkpoint)
            task.deliver(lambda: self._store.update(exclusion_effects=effects))
        self._engine.warm_up(model, device)
        task.deliver(self.model_ready.emit)
        if next_entry:
            self._engine.embed_ahead(next_entry, model, device, task)

    def _show(self, run: Running | SlideScore) -> None:
        self._store.update(run=run)
        self.note_if_seen()

    def note_if_seen(self) -> None:
        """Once the model's view has been on screen, no later reading of the slide is blind."""
        state = self._store.state
        if (document := state.document) and state.tile_map and not document.reading.model_seen:
            self._store.commit(
                replace(document, reading=replace(document.reading, model_seen=True))
            )

    def _failed(self, message: str) -> None:
        if isinstance(self._store.state.run, Running):
            self._store.update(run=Stopped(error=message))
        else:
            self._store.fail(message)
