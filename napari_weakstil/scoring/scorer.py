"""Score beds on one slide. The viewer, the command line and the Python API all come here."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from napari_weakstil.bed.correction import Correction
from napari_weakstil.bed.geometry import Area
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import BedError, ModelError
from napari_weakstil.features.grid import Tiles
from napari_weakstil.features.selection import Selection
from napari_weakstil.model.devices import choose_device
from napari_weakstil.model.file import Model
from napari_weakstil.scoring.exclusions import exclusion_effects
from napari_weakstil.scoring.progress import Progress, estimate_score
from napari_weakstil.scoring.score import ExclusionEffect, SlideScore
from napari_weakstil.scoring.square_table import tile_map_of
from napari_weakstil.scoring.survey import EmbedSummary, Survey
from napari_weakstil.scoring.verdict import why_not_assessable
from napari_weakstil.slide.base import Slide

_REPORT_EVERY_S = 0.25


class Scorer:
    """Remembers every tile, so an edited bed costs only new ones. For one thread at a time."""

    def __init__(self, slide: Slide, model: Model, device: str = "auto") -> None:
        self._slide, self._model = slide, model
        self._survey = Survey(
            slide, model.encoder, choose_device(device), partial(apply_head, model)
        )

    def score(
        self,
        bed: TumorBed,
        on_progress: Callable[[Progress], object] | None = None,
        checkpoint: Callable[[], object] = lambda: None,
        estimates: bool = True,
    ) -> SlideScore:
        """Either callback may raise to stop the run; finished tiles stay in the cache.

        `checkpoint` is called often, and `on_progress` a few times a second. Without `estimates`,
        that gets only the counts.
        """
        selection = self._survey.select(bed, checkpoint)
        filled = self._fill(bed, selection, on_progress, checkpoint, estimates)
        own = self._measured(bed.uncorrected, selection, filled)
        if own.stil_percent is None and not own.reason:
            raise ModelError(f"{self._model.card.name} gives no tile a weight. Fit it again.")
        if not bed.corrections:
            return own
        score = replace(self._measured(bed, selection, filled), uncorrected=own)
        if score.stil_percent is None and not score.reason:
            raise BedError("The corrections leave no stroma in the bed. Erase some of them.")
        return score

    def similar(self, score: SlideScore, like: Correction, reach: float) -> tuple[Area, ...]:
        from napari_weakstil.scoring.similar import similar_regions

        tile_map = score.models_own.tile_map
        looks = self._survey.table.looks(tile_map.tiles)
        return similar_regions(tile_map, looks, score.bed.corrections, like, reach)

    def _measured(self, bed: TumorBed, selection: Selection, filled: EmbedSummary) -> SlideScore:
        found = self._survey.tissue(bed, selection, filled)
        tile_map, findings = tile_map_of(found, self._model.weighs_by_stroma), found.findings
        drawn_mm2 = findings.grid.squares_mm2(selection.bed_share.sum(dtype=float))
        return SlideScore(
            self._slide, bed, self._model, str(self._survey.device), tile_map, findings,
            found.marks, findings.tissue_mm2 if bed.whole_tissue else drawn_mm2,
            filled.unreadable_tiles, filled.embedded_tiles,
        )  # fmt: skip

    def exclusion_effects(
        self, score: SlideScore, checkpoint: Callable[[], object] = lambda: None
    ) -> list[ExclusionEffect]:
        """Score the bed without each exclusion in turn, which embeds the tiles under them."""
        return exclusion_effects(self._survey, score, checkpoint)

    def _fill(
        self,
        bed: TumorBed,
        selection: Selection,
        on_progress: Callable[[Progress], object] | None,
        checkpoint: Callable[[], object],
        estimates: bool,
    ) -> EmbedSummary:
        table = self._survey.table
        draw_of_tile, draws = np.full(len(table.is_known), -1), 0
        reported_at = 0.0
        first_batch: tuple[float, int] | None = None

        def number(blocks: list[Tiles]) -> None:
            nonlocal draws
            for block in blocks:
                draw_of_tile[block], draws = draws, draws + 1

        def report(progress: Progress) -> float:
            if on_progress:
                if found := estimates and table.in_bed(selection, bed.corrections, False):
                    tile_map, estimate = tile_map_of(found, self._model.weighs_by_stroma), None
                    if tile_map and not why_not_assessable(found.findings):
                        drawn = draw_of_tile[tile_map.tiles]
                        share = progress.done_tiles / progress.total_tiles
                        estimate = estimate_score(tile_map, drawn, draws, share)
                    progress = replace(
                        progress,
                        estimate=estimate,
                        tile_map=tile_map,
                        findings=found.findings,
                        marks=found.marks,
                    )
                on_progress(progress)
            return time.monotonic()

        def advance(done: int, due: int) -> None:
            nonlocal reported_at, first_batch
            if not done:
                reported_at = report(Progress(done, due, None))
                return
            checkpoint()
            now = time.monotonic()
            # The pace counts from the first batch, which also waits for the network to load.
            started_at, done_then = first_batch = first_batch or (now, done)
            # More often at first, when the reader is waiting for any estimate.
            pause_s = min(_REPORT_EVERY_S, (now - started_at) / 2)
            if now - reported_at >= pause_s and done_then < done < due:
                pace_s = (now - started_at) / (done - done_then)
                reported_at = report(Progress(done, due, pace_s * (due - done)))

        return self._survey.fill(selection, advance, number)


def apply_head(model: Model, features: NDArray[np.float32]) -> NDArray[np.float32]:
    """Replace the features, along the last axis, by a score and a weight."""
    if features.shape[-1] != model.head.feature_count:
        raise ModelError(
            f"The head of {model.card.name} was made for another encoder. Get the model again."
        )
    with torch.inference_mode():
        values = torch.stack(model.head(torch.from_numpy(features)), -1).numpy()
    if not np.isfinite(values).all():
        raise ModelError(
            f"The head of {model.card.name} gives scores that are not numbers. Fit it again."
        )
    return values
