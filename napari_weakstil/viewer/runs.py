"""Keeps the score in step with the slide, the bed and the model."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import shapely
from psygnal import Signal

from napari_weakstil.bed.editing import with_correction
from napari_weakstil.bed.geometry import Area, polygons_of, repaired
from napari_weakstil.bed.tumor_bed import WHOLE_TISSUE
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.scoring.progress import Progress
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.suggestion import suggest_regions
from napari_weakstil.study.reading import Blinding
from napari_weakstil.study.worklist import model_fingerprint, with_shown_score
from napari_weakstil.viewer.engine import Engine
from napari_weakstil.viewer.state import Proposal, Running, State, Stopped
from napari_weakstil.viewer.store import Store
from napari_weakstil.viewer.worker import Post, Task, Worker

if TYPE_CHECKING:
    from napari_weakstil.scoring.scorer import Scorer


class Runs:
    """Call it on the window's thread."""

    model_ready = Signal()

    def __init__(self, store: Store, post: Post) -> None:
        self._store = store
        self._engine = Engine()
        self.worker = Worker(post)

    def fresh_run(self, state: State) -> Running | None:
        """Start scoring what `state` describes, and return the run to show with it."""
        if state.settings.blinding is Blinding.NEVER:
            self.worker.cancel()
            return None
        self.worker.submit(partial(self._score, state), self._failed)
        document = state.document
        return Running() if document and document.is_scorable else None

    def restart(self) -> None:
        self._store.update(
            run=self.fresh_run(self._store.state), exclusion_effects=None, proposal=None
        )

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
            return None
        if state.is_hidden:
            return self._store.fail("A suggestion comes from the model, which is hidden.")

        def finish(regions: tuple[Area, ...], error: str = "") -> None:
            run = self.fresh_run(self._store.state)
            self._store.update(run=run, suggestion=regions, message=error, message_is_error=True)
            self.note_if_seen()

        def suggest(task: Task) -> None:
            def show(progress: Progress) -> None:
                task.deliver(lambda: self._store.update(run=Running(progress, is_suggestion=True)))

            scorer = self._engine.scorer(document.slide, state.model_name, state.settings.device)
            regions = suggest_regions(scorer.score(WHOLE_TISSUE, show, task.checkpoint))
            task.deliver(lambda: finish(regions))

        self.worker.submit(suggest, partial(finish, ()))
        return self._store.update(run=Running(is_suggestion=True), message="")

    def propose(self, proposal: Proposal) -> None:
        """Find its regions, unless it has them, and score the bed with them."""
        state = self._store.state
        if not (score := state.score):
            return

        def show(found: Proposal) -> None:
            if self._store.state.proposal is proposal:
                self._store.update(proposal=found)

        def find(task: Task) -> None:
            scorer = self._engine.scorer(score.slide, state.model_name, state.settings.device)
            regions = proposal.regions
            if regions is None:
                regions = scorer.similar(score, proposal.like, proposal.reach)
            bed = score.bed
            if regions:
                area = repaired(
                    shapely.MultiPolygon([p for each in regions for p in polygons_of(each)])
                )
                bed = with_correction(bed, replace(proposal.like, area=area, is_found=True))
            task.deliver(partial(show, replace(proposal, regions=regions, score=scorer.score(bed))))
            if state.exclusion_effects is None:
                self._weigh_exclusions(scorer, score, task)

        def failed(message: str) -> None:
            self._store.update(proposal=None, message=message, message_is_error=True)

        self.worker.submit(find, failed)
        self._store.update(proposal=proposal, message="")

    def _weigh_exclusions(self, scorer: "Scorer", score: SlideScore, task: Task) -> None:
        effects = scorer.exclusion_effects(score, task.checkpoint)
        task.deliver(lambda: self._store.update(exclusion_effects=effects))

    def _score(self, state: State, task: Task) -> None:
        def show(run: Running | SlideScore) -> None:
            task.deliver(lambda: self._show(run))

        document, model, device = state.document, state.model_name, state.settings.device
        fingerprint = model_fingerprint(model)
        task.deliver(lambda: self._store.update(model_fingerprint=fingerprint))
        if document and document.is_scorable:
            scorer = self._engine.scorer(document.slide, model, device)
            score = scorer.score(document.bed, lambda p: show(Running(p)), task.checkpoint)
            marks = score.marks
            if state.lesson and not marks:
                # The paper's kind of model marks nothing, so the bundled one shows what is there.
                witness = self._engine.scorer(document.slide, DEFAULT_MODEL, device)
                marks = witness.score(document.bed, checkpoint=task.checkpoint).marks
            show(replace(score, sources=document.sources, marks=marks))
            self._weigh_exclusions(scorer, score, task)
        self._engine.warm_up(model, device)
        task.deliver(self.model_ready.emit)
        worklist = state.worklist
        if document and worklist and (index := worklist.neighbor(1)) is not None:
            entry = replace(worklist.rows[index].entry, study=worklist.study)
            self._engine.embed_ahead(entry, model, device, task)

    def _show(self, run: Running | SlideScore) -> None:
        self._store.update(run=run)
        self.note_if_seen()

    def note_if_seen(self) -> None:
        """Once the model's view has been on screen, no later reading of the slide is blind."""
        state = self._store.state
        if not (document := state.document):
            return
        work = document.work
        if state.score:
            work = with_shown_score(work, state.score, state.model_fingerprint)
        elif state.tile_map or state.shown_suggestion:
            work = replace(work, reading=replace(work.reading, model_seen=True))
        if work != document.work:
            self._store.commit(replace(document, work=work))

    def _failed(self, message: str) -> None:
        if isinstance(self._store.state.run, Running):
            self._store.update(run=Stopped(error=message))
        else:
            self._store.fail(message)
