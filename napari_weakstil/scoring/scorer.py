"""Score beds on one slide. The viewer, the command line and the Python API all come here."""

import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from napari_weakstil.bed.editing import without_exclusion
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import BedError, ModelError, SlideError
from napari_weakstil.model.devices import choose_device
from napari_weakstil.model.file import Model
from napari_weakstil.scoring.cell_table import CellTable
from napari_weakstil.scoring.grid import Tiles
from napari_weakstil.scoring.pipeline import Pipeline
from napari_weakstil.scoring.progress import Progress, estimate_score
from napari_weakstil.scoring.review import ExclusionEffect
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.selection import Selection, TileSelector
from napari_weakstil.slide.base import Slide

_REPORT_EVERY_S = 0.25


class Scorer:
    """Remembers every tile, so an edited bed costs only new ones. For one thread at a time."""

    def __init__(self, slide: Slide, model: Model, device: str = "auto") -> None:
        self._slide, self._model = slide, model
        self._pipeline = Pipeline(slide, model.encoder, choose_device(device))
        self._selector = TileSelector(slide)
        self._table = CellTable(model, self._pipeline.grid)
        if cached := self._pipeline.cache.load():
            self._table.add(*cached)

    def score(
        self,
        bed: TumorBed,
        on_progress: Callable[[Progress], object] | None = None,
        checkpoint: Callable[[], object] = lambda: None,
    ) -> SlideScore:
        """Either callback may raise to stop the run; finished tiles stay in the cache.

        `checkpoint` is called often, and `on_progress` a few times a second.
        """
        selection = self._selector.select(bed, checkpoint)
        missing = selection.tiles[~self._table.is_known[selection.tiles]]
        if len(missing):
            self._embed(missing, selection, on_progress, checkpoint)
        unreadable = int(np.count_nonzero(~self._table.is_known[missing]))
        tile_map = self._table.tile_map(selection)
        stil_percent = tile_map.stil_percent()
        require_scorable(self._slide, bed, len(tile_map), unreadable)
        if stil_percent is None:
            raise ModelError(f"{self._model.card.name} gives no tile a weight. Fit it again.")
        tissue_mm2 = tile_map.area_mm2(self._table.tissue_in_bed(selection))
        drawn_mm2 = tile_map.area_mm2(selection.bed_share.mean((1, 2), float))
        return SlideScore(
            self._slide, bed, self._model, str(self._pipeline.device), tile_map, stil_percent,
            tissue_mm2 if bed.whole_tissue else drawn_mm2, tissue_mm2, unreadable,
            embedded_tiles=len(missing) - unreadable,
        )  # fmt: skip

    def exclusion_effects(
        self, score: SlideScore, checkpoint: Callable[[], object] = lambda: None
    ) -> list[ExclusionEffect]:
        """Score the bed without each exclusion in turn, which embeds the tiles under them."""
        effects = []
        for index, exclusion in enumerate(score.bed.exclusions):
            checkpoint()
            without = self.score(without_exclusion(score.bed, index), checkpoint=checkpoint)
            area_mm2 = max(without.bed_area_mm2 - score.bed_area_mm2, 0)
            points = score.stil_percent - without.stil_percent
            effects.append(ExclusionEffect(exclusion.name, area_mm2, points))
        return effects

    def _embed(
        self,
        missing: Tiles,
        selection: Selection,
        on_progress: Callable[[Progress], object] | None,
        checkpoint: Callable[[], object],
    ) -> None:
        draw_of_tile = np.full(len(self._table.is_known), -1)
        draws = done = 0
        first_batch: tuple[float, int] | None = None

        def report(seconds_left: float | None) -> float:
            if on_progress:
                tile_map = self._table.tile_map(selection)
                share = done / len(missing)
                estimate = estimate_score(tile_map, draw_of_tile[tile_map.tiles], draws, share)
                on_progress(Progress(done, len(missing), seconds_left, estimate, tile_map))
            return time.monotonic()

        reported_at = report(None)
        with closing(self._pipeline.embed(missing)) as batches:
            for batch in batches:
                self._table.add(batch.tiles, batch.embedding)
                for block in batch.blocks:
                    draw_of_tile[block] = draws
                    draws, done = draws + 1, done + len(block)
                checkpoint()
                now = time.monotonic()
                # The pace counts from the first batch, which also waits for the network to load.
                started_at, done_then = first_batch = first_batch or (now, done)
                if now - reported_at >= _REPORT_EVERY_S and done_then < done < len(missing):
                    pace_s = (now - started_at) / (done - done_then)
                    reported_at = report(pace_s * (len(missing) - done))


def require_scorable(slide: Slide, bed: TumorBed, tissue_tiles: int, unreadable_tiles: int) -> None:
    name = slide.path.name
    if unreadable_tiles > tissue_tiles:
        raise SlideError(f"Most of the bed on {name} is damaged. Copy or scan the slide again.")
    if not tissue_tiles:
        raise BedError(
            f"{name} has no H&E tissue outside the exclusions. Check that it is the right file."
            if bed.whole_tissue
            else f"The bed covers no tissue on {name}. Check that it was drawn on this slide, "
            "in full-resolution pixels."
        )
