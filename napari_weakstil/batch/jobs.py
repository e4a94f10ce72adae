"""What is done to each slide of a batch. A job pickles small, so that it can go to any worker."""

import logging
import time
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar

from napari_weakstil.errors import ClusterError, ModelError, WeakstilError
from napari_weakstil.features.pipeline import warm_up
from napari_weakstil.model.devices import choose_device
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import Model, load_model
from napari_weakstil.model.published import EncoderChoice
from napari_weakstil.results.fields import SCORE_COLUMNS, result_fields
from napari_weakstil.results.files import write_results
from napari_weakstil.scoring.survey import OnProgress, embed_slide
from napari_weakstil.study.api import score_case
from napari_weakstil.study.case import Given, opened_case
from napari_weakstil.study.entries import Entry

Fields = dict[str, Any]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job(ABC):
    """Paths are absolute, since a worker has its own current folder."""

    given: Given
    device: str
    sha256: str
    """Of the model or encoder, which every worker must find the same."""

    columns: ClassVar[tuple[str, ...]]
    """For the table: the fields that are the same on any run."""

    def __call__(self, entry: Entry, on_progress: OnProgress = lambda *_: None) -> Fields:
        """A failure is the field `error`, so that the other slides go on."""
        try:
            if not entry.study.work_is_in_sight:
                raise ClusterError(
                    f"A worker cannot see the saved work in {entry.study.work_folder}. Keep it in "
                    "a study, or in WEAKSTIL_WORK, on a share."
                )
            return self._run(entry, on_progress)
        except WeakstilError as error:
            return {"error": str(error)}
        except Exception as error:
            _log.exception("A slide failed")
            return {"error": f"Unexpected failure on {entry.path.name} ({error!r})."}

    @abstractmethod
    def _run(self, entry: Entry, on_progress: OnProgress) -> Fields: ...


@dataclass(frozen=True)
class ScoreJob(Job):
    model: str
    cutoff_percent: float
    out: Path | None
    nuclei: bool = False

    columns = SCORE_COLUMNS

    def _run(self, entry: Entry, on_progress: OnProgress) -> Fields:
        with opened_case(entry, self.given) as case:
            score = score_case(
                case,
                _model(self.model, self.sha256),
                self.device,
                lambda progress: on_progress(progress.done_tiles, progress.total_tiles),
            )
            if self.out:
                findings = case.work.findings
                write_results(
                    score, self.out, self.cutoff_percent, findings, entry.has_namesake,
                    nuclei=self.nuclei,
                )  # fmt: skip
        return result_fields(score, self.cutoff_percent)


@dataclass(frozen=True)
class EmbedJob(Job):
    encoder: EncoderChoice

    columns = "tiles", "unreadable_tiles", "bed_source"

    @classmethod
    def of(cls, given: Given, device: str, encoder: EncoderChoice) -> "EmbedJob":
        _encoder.cache_clear()
        return cls(given, device, _encoder(encoder).sha256, encoder)

    def prepare(self) -> Encoder:
        return _warm_encoder(self.encoder, self.sha256, self.device)

    def _run(self, entry: Entry, on_progress: OnProgress) -> Fields:
        encoder, device = self.prepare(), choose_device(self.device)
        started_at = time.perf_counter()
        with opened_case(entry, self.given) as case:
            summary = embed_slide(case.slide, case.required_bed, encoder, device, on_progress)
        seconds = time.perf_counter() - started_at
        return asdict(summary) | {"seconds": seconds, "bed_source": case.sources.bed}


@lru_cache(1)
def _model(name: str, sha256: str) -> Model:
    model = load_model(name)
    _require_same(name, model.sha256, sha256)
    return model


@lru_cache(1)
def _encoder(choice: EncoderChoice) -> Encoder:
    return choice.load()


@lru_cache(1)
def _warm_encoder(choice: EncoderChoice, sha256: str, device: str) -> Encoder:
    if _encoder(choice).sha256 != sha256:
        # A worker may hold the encoder of an earlier run.
        _encoder.cache_clear()
    encoder = _encoder(choice)
    _require_same(choice.name, encoder.sha256, sha256)
    warm_up(encoder, choose_device(device))
    return encoder


def _require_same(name: str, found_sha256: str, wanted_sha256: str) -> None:
    if found_sha256 != wanted_sha256:
        raise ModelError(
            f"{name} differs from the one that this run began with. Install the same release and "
            "model on every worker, and run it again."
        )
