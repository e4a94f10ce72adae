"""What is done to each slide of a batch. A job pickles small, so that it can go to any worker."""

import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from napari_weakstil.errors import ModelError, WeakstilError
from napari_weakstil.features.pipeline import warm_up
from napari_weakstil.model.devices import choose_device
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import Model, load_model
from napari_weakstil.model.published import EncoderChoice
from napari_weakstil.results.fields import result_fields
from napari_weakstil.results.files import write_results
from napari_weakstil.scoring.api import score_slide
from napari_weakstil.scoring.survey import embed_slide
from napari_weakstil.slide.opening import open_slide
from napari_weakstil.study.beds import BedSource
from napari_weakstil.study.work import WorkFile

Fields = dict[str, Any]
OnProgress = Callable[[int, int], object]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job(ABC):
    """Paths are absolute, since a worker has its own current folder."""

    beds: BedSource
    mpp: float | None
    device: str
    sha256: str
    """Of the model or encoder, which every worker must find the same."""

    columns: ClassVar[tuple[str, ...]]
    """For the table: the fields that are the same on any run."""

    def __call__(self, path: Path, on_progress: OnProgress = lambda *_: None) -> Fields:
        """A failure is the field `error`, so that the other slides go on."""
        try:
            return self._run(path, on_progress)
        except WeakstilError as error:
            return {"error": str(error)}
        except Exception as error:
            _log.exception("A slide failed")
            return {"error": f"Unexpected failure on {path.name} ({error!r})."}

    @abstractmethod
    def _run(self, path: Path, on_progress: OnProgress) -> Fields: ...


@dataclass(frozen=True)
class ScoreJob(Job):
    model: str
    cutoff_percent: float
    out: Path | None
    shared_stems: frozenset[str]
    """In lower case: the names that several slides of the batch have."""
    nuclei: bool = False

    columns = (
        "stil_percent", "category", "cutoff_percent", "tile_mean_percent",
        "without_edge_tiles_percent", "detectil_percent", "stroma_percent", "bed_area_mm2",
        "tiles", "edge_tiles", "unreadable_tiles", "mpp", "mpp_source", "model", "notes",
        "verdict", "reason", "unassessable_percent", "lymphocytes_per_mm2",
    )  # fmt: skip

    def _run(self, path: Path, on_progress: OnProgress) -> Fields:
        slide = open_slide(path, self.mpp)
        score = score_slide(
            slide,
            self.beds.bed_for(slide),
            model=_model(self.model, self.sha256),
            device=self.device,
            on_progress=lambda progress: on_progress(progress.done_tiles, progress.total_tiles),
        )
        if self.out:
            work = WorkFile(slide).load()
            findings = work.reading.findings() if work else None
            has_namesake = path.stem.casefold() in self.shared_stems
            write_results(
                score, self.out, self.cutoff_percent, findings, has_namesake, nuclei=self.nuclei
            )
        return result_fields(score, self.cutoff_percent)


@dataclass(frozen=True)
class EmbedJob(Job):
    encoder: EncoderChoice

    columns = "tiles", "unreadable_tiles"

    def prepare(self) -> Encoder:
        return _warm_encoder(self.encoder, self.sha256, self.device)

    def _run(self, path: Path, on_progress: OnProgress) -> Fields:
        encoder = self.prepare()
        started_at = time.perf_counter()
        slide = open_slide(path, self.mpp)
        bed, device = self.beds.bed_for(slide), choose_device(self.device)
        summary = embed_slide(slide, bed, encoder, device, on_progress)
        return asdict(summary) | {"seconds": time.perf_counter() - started_at}


@lru_cache(1)
def _model(name: str, sha256: str) -> Model:
    model = load_model(name)
    _require_same(name, model.sha256, sha256)
    return model


@lru_cache(1)
def _warm_encoder(choice: EncoderChoice, sha256: str, device: str) -> Encoder:
    encoder = choice.load()
    _require_same(choice.name, encoder.sha256, sha256)
    warm_up(encoder, choose_device(device))
    return encoder


def _require_same(name: str, found_sha256: str, wanted_sha256: str) -> None:
    if found_sha256 != wanted_sha256:
        raise ModelError(
            f"{name} differs from the one that this run began with. Install the same release and "
            "model on every worker, and run it again."
        )
