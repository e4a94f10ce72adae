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
from napari_weakstil.model.embedder import Embedder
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
        self._readers: dict[torch.device, TileReader] = {}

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
        runner = self.encoder.runner(self.device)
        batch_size, reader = runner.embedder.batch_size, self._reader_for(runner.embedder)
        blocks = reading_order(tiles, self.grid, reader.block_side)
        groups = _grouped(blocks, batch_size)

        def read(block: Tiles) -> _ReadBlock:
            return block, *self._reader_for(runner.embedder).read(self.grid.corners_px(block))

        def embed(read_blocks: Sequence[_ReadBlock]) -> Batch:
            blocks, pixels, flags = zip(*read_blocks, strict=True)

            def tiles_for(device: torch.device) -> Tensor:
                if not any(each.is_cuda for each in pixels):
                    return torch.cat(pixels)
                # A GPU that has failed since may not give back what it decoded.
                is_lost = device.type != "cuda"
                parts = [read(block)[1] for block in blocks] if is_lost else pixels
                return torch.cat([each.to(device) for each in parts])

            readable = np.concatenate(flags)
            embedding = runner.run(tiles_for).at(readable)
            return Batch(list(blocks), np.concatenate(blocks)[readable], embedding)

        if runner.embedder.device.type == "cpu":
            # A batch for each core is faster than all cores on one batch: up to twice for a
            # small network, whose layers are too brief to share out.
            yield from map_ahead(lambda group: embed([read(block) for block in group]), groups)
            return
        ahead = _BATCHES_AHEAD * batch_size // reader.block_side**2
        with closing(map_ahead(read, blocks, ahead, reader.max_threads)) as read_blocks:
            batches = (list(islice(read_blocks, len(group))) for group in groups)
            yield from map_ahead(embed, batches, _BATCHES_AHEAD, _BATCHES_AHEAD)

    def _reader_for(self, embedder: Embedder) -> TileReader:
        device, arguments = embedder.device, (self.slide, self.grid.tile_px, embedder.wanted_px)
        if device not in self._readers:
            if decodes_on(device):
                from napari_weakstil.slide.cuda_tiles import CudaTileReader

                self._readers[device] = CudaTileReader(*arguments, device)
            else:
                self._readers[device] = TileReader(*arguments)
        return self._readers[device]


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
