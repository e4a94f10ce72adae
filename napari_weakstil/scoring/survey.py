"""A slide's tiles as an encoder sees them: from the cache, or embedded when a bed needs them."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import BedError, SlideError
from napari_weakstil.features.grid import Tiles
from napari_weakstil.features.pipeline import Pipeline
from napari_weakstil.features.selection import Selection, TileSelector
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.scoring.square_table import BedTiles, SquareTable
from napari_weakstil.slide.base import Slide

OnProgress = Callable[[int, int], object]
"""Gets the tiles done and due. It may raise to stop; finished tiles stay in the cache."""


@dataclass(frozen=True)
class EmbedSummary:
    tiles: int
    """All that the bed needs, glass included."""
    embedded_tiles: int
    unreadable_tiles: int


class Survey:
    """Remembers every tile, so an edited bed costs only new ones. For one thread at a time."""

    def __init__(
        self,
        slide: Slide,
        encoder: Encoder,
        device: torch.device,
        values_of: Callable[[NDArray[np.float32]], NDArray[np.float32]] = lambda kept: kept,
        must_cache: bool = False,
    ) -> None:
        self.slide, self._encoder, self._device = slide, encoder, device
        self._pipeline = Pipeline(slide, encoder, device, must_cache)
        selector = TileSelector(slide, encoder.spec)
        self.select, self.select_in = selector.select, selector.select_in
        self.table = SquareTable(encoder.spec, self._pipeline.grid, values_of)
        if cached := self._pipeline.cache.load():
            self.table.add(*cached)

    @property
    def device(self) -> torch.device:
        return self._encoder.device_used_for(self._device)

    def fill(
        self,
        selection: Selection,
        on_progress: OnProgress,
        on_blocks: Callable[[list[Tiles]], object] = lambda _: None,
    ) -> EmbedSummary:
        """Embed the tiles that are not yet known. `on_blocks` gets them as they were drawn."""
        missing, done = selection.tiles[~self.table.is_known[selection.tiles]], 0
        if len(missing):
            on_progress(done, len(missing))
        with closing(self._pipeline.embed(missing)) as batches:
            for batch in batches:
                self.table.add(batch.tiles, batch.embedding)
                on_blocks(batch.blocks)
                done += sum(map(len, batch.blocks))
                on_progress(done, len(missing))
        unreadable = int(np.count_nonzero(~self.table.is_known[missing]))
        return EmbedSummary(len(selection.tiles), len(missing) - unreadable, unreadable)

    def tissue(self, bed: TumorBed, selection: Selection, filled: EmbedSummary) -> BedTiles:
        """Raise where the fault is the file's or the bed's, and no verdict on the tissue."""
        name, found = self.slide.path.name, self.table.in_bed(selection, bed.corrections)
        tissue_tiles = len(np.union1d(found.tiles, found.findings.left_out.tiles)) if found else 0
        if filled.unreadable_tiles > tissue_tiles / 2:
            raise SlideError(f"Most of the bed on {name} is damaged. Copy or scan the slide again.")
        if not found or not found.findings.tissue_mm2:
            raise BedError(
                f"{name} has no H&E tissue outside the exclusions. Check that it is the right file."
                if bed.whole_tissue
                else f"The bed covers no tissue on {name}. Check that it was drawn on this slide, "
                "in full-resolution pixels."
            )
        return found


def embed_slide(
    slide: Slide,
    bed: TumorBed,
    encoder: Encoder,
    device: torch.device,
    on_progress: OnProgress = lambda done, total: None,
) -> EmbedSummary:
    """Fill the feature cache for a bed."""
    survey = Survey(slide, encoder, device, lambda features: features[..., :0], must_cache=True)
    return survey.fill(survey.select(bed), on_progress)
