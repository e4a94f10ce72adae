"""Read, embed and cache tiles, with reading ahead of the network in other threads."""

import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_weakstil.advice import advise
from napari_weakstil.errors import PixelSizeError, SlideError, StorageError
from napari_weakstil.features.cache import FeatureCache
from napari_weakstil.features.decoding import decodes_on
from napari_weakstil.features.grid import TileGrid, Tiles
from napari_weakstil.features.order import reading_order
from napari_weakstil.features.parallel import map_ahead
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.trials import trial_tiles
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.tiles import TileReader

_SAVE_EVERY_S = 3.0
_BATCHES_AHEAD = 3

_ReadBlock = tuple[Tiles, Tensor, NDArray[np.bool_]]


@dataclass(frozen=True)
class Batch:
    blocks: list[Tiles]
    """The tiles that were due, as they were drawn from the bed."""
    tiles: Tiles
    """Those of them that were readable."""
    embedding: Embedding


def warm_up(encoder: Encoder, device: torch.device) -> None:
    """Load the network and let the device pick its kernels, so that the first slide need not."""
    runner = encoder.runner(device)
    runner(trial_tiles())
    decodes_on(runner.embedder.device)


class Pipeline:
    """The slow half of scoring. It depends on slide and encoder alone. For one thread at a time."""

    def __init__(
        self, slide: Slide, encoder: Encoder, device: torch.device, must_cache: bool = False
    ) -> None:
        if cause := slide.why_not_he:
            raise SlideError(cause)
        if (mpp := slide.mpp * max(slide.aspect, 1)) > encoder.spec.max_mpp:
            raise PixelSizeError(
                f"{slide.path.name} has {mpp:g} µm/px, but the encoder {encoder.spec.name} "
                f"was trained for {encoder.spec.max_mpp:g} or finer. Use a finer scan."
            )
        self.slide, self.encoder, self.device = slide, encoder, device
        self.grid = TileGrid.of(slide)
        self.cache = FeatureCache(slide, encoder, self.grid)
        self._must_cache = must_cache
        self._reader: TileReader | None = None

    def embed(self, tiles: Tiles) -> Generator[Batch, None, None]:
        """Yield batches in a spatially even order. Closing the generator keeps what is done."""
        unsaved: list[Batch] = []
        saved_at = time.monotonic()
        try:
            with closing(self._batches(tiles)) as batches:
                for batch in batches:
                    self.slide.ensure_unchanged()
                    unsaved.append(batch)
                    if time.monotonic() - saved_at > _SAVE_EVERY_S:
                        self._save(unsaved)
                        saved_at = time.monotonic()
                    yield batch
        finally:
            self._save(unsaved)
            if len(tiles):
                self.cache.make_room()

    def _save(self, unsaved: list[Batch]) -> None:
        batches, unsaved[:] = [batch for batch in unsaved if len(batch.tiles)], []
        if not batches:
            return
        try:
            self.cache.add(
                np.concatenate([batch.tiles for batch in batches]),
                Embedding.joined([batch.embedding for batch in batches]),
            )
        except StorageError as error:
            if self._must_cache:
                raise
            advise(f"{error} Until then, slides are embedded anew each time.")

    def _batches(self, tiles: Tiles) -> Generator[Batch, None, None]:
        if not len(tiles):
            return
        embedder = self.encoder.embedder(self.device)
        batch_size = embedder.batch_size
        reader = self._reader = self._reader or self._new_reader()
        blocks = reading_order(tiles, self.grid, reader.block_side)
        groups = _grouped(blocks, batch_size)

        def read(block: Tiles) -> _ReadBlock:
            return block, *reader.read(self.grid.corners_px(block))

        if embedder.device.type == "cpu":
            # A batch for each core is faster than all cores on one batch: up to twice for a
            # small network, whose layers are too brief to share out.
            yield from map_ahead(lambda group: self._embed([read(b) for b in group]), groups)
            return
        ahead = _BATCHES_AHEAD * batch_size // reader.block_side**2
        with closing(map_ahead(read, blocks, ahead, reader.max_threads)) as read_blocks:
            batches = (list(islice(read_blocks, len(group))) for group in groups)
            yield from map_ahead(self._embed, batches, _BATCHES_AHEAD, _BATCHES_AHEAD)

    def _new_reader(self) -> TileReader:
        embedder = self.encoder.embedder(self.device)
        arguments = self.slide, self.grid.tile_px, embedder.wanted_px
        if not decodes_on(embedder.device):
            return TileReader(*arguments)
        from napari_weakstil.slide.cuda_tiles import CudaTileReader

        return CudaTileReader(*arguments, embedder.device)

    def _embed(self, read_blocks: Sequence[_ReadBlock]) -> Batch:
        blocks, pixels, flags = zip(*read_blocks, strict=True)
        readable = np.concatenate(flags)
        embedding = self.encoder.runner(self.device)(torch.cat(pixels))
        return Batch(list(blocks), np.concatenate(blocks)[readable], embedding.at(readable))


def _grouped(blocks: list[Tiles], max_tiles: int) -> list[list[Tiles]]:
    groups: list[list[Tiles]] = []
    room = 0
    for block in blocks:
        if len(block) > room:
            groups.append([])
            room = max_tiles
        groups[-1].append(block)
        room -= len(block)
    return groups
