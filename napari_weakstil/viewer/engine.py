"""The scoring thread's memory: the loaded model and the current slide's tiles."""

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from napari_weakstil.bed.outline import ClassChoiceError
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import WeakstilError
from napari_weakstil.model.catalog import model_path
from napari_weakstil.slide.base import Slide
from napari_weakstil.study.case import opened_case
from napari_weakstil.study.entries import Entry
from napari_weakstil.viewer.worker import Task

if TYPE_CHECKING:
    from napari_weakstil.model.file import Model
    from napari_weakstil.scoring.scorer import Scorer


class Engine:
    """For that thread only. It also does the slow import of torch there."""

    def __init__(self) -> None:
        self._model: tuple[tuple[str, int], Model] | None = None
        self._scorer: tuple[tuple[object, ...], Scorer] | None = None
        self._embedded_ahead: tuple[object, ...] = ()
        self._warmed_up: tuple[str, ...] = ()

    def model(self, name: str) -> "Model":
        from napari_weakstil.model.file import load_model

        # Training again replaces a model under its name.
        key = name, model_path(name).stat().st_mtime_ns
        if not self._model or self._model[0] != key:
            self._model = key, load_model(name)
        return self._model[1]

    def warm_up(self, model: str, device: str) -> None:
        from napari_weakstil.features.pipeline import warm_up
        from napari_weakstil.model.devices import choose_device

        if self._warmed_up != (model, device):
            warm_up(self.model(model).encoder, choose_device(device))
            # napari would import it on the window's thread, with the first bed.
            import_module("pandas")
            self._warmed_up = model, device

    def scorer(self, slide: Slide, model: str, device: str) -> "Scorer":
        from napari_weakstil.scoring.scorer import Scorer

        key = slide, self.model(model), device
        if not self._scorer or self._scorer[0] != key:
            self._scorer = key, Scorer(slide, self.model(model), device)
        return self._scorer[1]

    def embed_ahead(self, entry: Entry, model: str, device: str, task: Task) -> None:
        """Fill the cache for the next slide. Its faults are reported when it is opened."""
        from napari_weakstil.model.devices import choose_device
        from napari_weakstil.scoring.survey import embed_slide

        key = entry.path, model
        if self._embedded_ahead == key:
            return
        with suppress(WeakstilError), opened_case(entry) as case:
            if isinstance(problem := case.bed_problem, ClassChoiceError):
                bed = TumorBed(tuple(shape.area for shape in problem.outline.shapes))
            else:
                bed = case.required_bed
            encoder, chosen = self.model(model).encoder, choose_device(device)
            embed_slide(case.slide, bed, encoder, chosen, lambda *_: task.checkpoint())
        self._embedded_ahead = key
