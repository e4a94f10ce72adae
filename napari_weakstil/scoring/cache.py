"""Embeddings on disk, keyed by slide content, encoder and preprocessing.

An entry is a folder of segments. Each is a zarr array that is written aside and then renamed,
and never changed, so a killed process leaves no half segment and several can share an entry.
"""

import hashlib
import math
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec

from napari_weakstil.errors import StorageError
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.spec import CELLS_PER_TILE
from napari_weakstil.scoring.cache_space import features_folder, make_room
from napari_weakstil.scoring.grid import TileGrid, Tiles
from napari_weakstil.slide.base import Slide

CACHE_VERSION = 1
"""Raise it with any change to the layout, to reading, to the tissue rule or to the features."""

_TISSUE_COLUMNS = CELLS_PER_TILE**2
_MAX_SEGMENTS = 16


class FeatureCache:
    def __init__(self, slide: Slide, encoder: Encoder, grid: TileGrid) -> None:
        key = f"{CACHE_VERSION} {slide.fingerprint} {encoder.sha256} {grid.tile_px} {grid.aspect}"
        self.folder = features_folder() / hashlib.sha256(key.encode()).hexdigest()[:32]

    def load(self) -> tuple[Tiles, Embedding] | None:
        """All that is stored. Damaged segments are dropped, so their tiles get embedded again."""
        paths = sorted(self.folder.glob("*.zarr"))
        segments = [segment for path in paths if (segment := _read_segment(path))]
        if not segments:
            return None
        with suppress(OSError):
            os.utime(self.folder)
        tiles, first = np.unique(np.concatenate([each for each, _ in segments]), return_index=True)
        embedding = Embedding.joined([embedding for _, embedding in segments]).at(first)
        if len(paths) > _MAX_SEGMENTS:
            # Merging only saves time, so a full disk must not fail a slide that is all cached.
            with suppress(StorageError):
                self.add(tiles, embedding)
                for path in paths:
                    shutil.rmtree(path, ignore_errors=True)
        return tiles, embedding

    def add(self, tiles: Tiles, embedding: Embedding) -> None:
        columns = [part.reshape(len(tiles), -1) for part in (embedding.tissue, embedding.features)]
        rows = np.hstack(columns)
        partial = self.folder / f"{uuid.uuid4().hex}-{rows.nbytes}.partial"
        try:
            zarr.create_array(
                partial,
                data=rows,
                chunks=rows.shape,
                compressors=Crc32cCodec(),
                fill_value=math.nan,
                attributes={"tiles": tiles.tolist(), "cells": list(embedding.features.shape[1:])},
            )
            partial.rename(partial.with_suffix(".zarr"))
        except OSError as error:
            shutil.rmtree(partial, ignore_errors=True)
            raise StorageError(
                f"Cannot write the feature cache in {self.folder.parent}: {error.strerror}. "
                "Free some space, or set WEAKSTIL_CACHE to another folder."
            ) from error

    def make_room(self) -> None:
        make_room(spared=self.folder)


def _read_segment(path: Path) -> tuple[Tiles, Embedding] | None:
    try:
        array = zarr.open_array(path, mode="r", zarr_format=3)
        rows, tiles = np.asarray(array[:], np.float32), np.array(array.attrs["tiles"], np.intp)
        # A missing chunk reads as NaN.
        if np.isfinite(rows).all():
            tissue, features = np.hsplit(rows, [_TISSUE_COLUMNS])
            return tiles, Embedding(
                features.reshape(len(tiles), *array.attrs["cells"]),  # type: ignore[misc]
                tissue.reshape(len(tiles), CELLS_PER_TILE, CELLS_PER_TILE),
            )
    except (OSError, ValueError, LookupError, TypeError):
        pass
    shutil.rmtree(path, ignore_errors=True)
    return None
