"""Embeddings on disk, keyed by slide content, encoder and preprocessing.

An entry is a folder of segments. Each is a zarr array that is written aside and then renamed,
and never changed, so a killed process leaves no half segment and several can share an entry.
"""

import hashlib
import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec, ZstdCodec

from napari_weakstil.errors import StorageError
from napari_weakstil.features.cache_space import features_folder, make_room
from napari_weakstil.features.grid import TileGrid, Tiles
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.slide.base import Slide

CACHE_VERSION = 4
"""Raise it with any change to the layout, to reading, or to the code that makes an `Embedding`."""

_MAX_SEGMENTS = 16


class FeatureCache:
    def __init__(self, slide: Slide, encoder: Encoder, grid: TileGrid) -> None:
        key = f"{CACHE_VERSION} {slide.fingerprint} {encoder.sha256} {grid.tile_px} {grid.aspect}"
        self.folder = features_folder() / hashlib.sha256(key.encode()).hexdigest()[:32]
        self._added_bytes = 0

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
        # Numbered from 1, since a missing chunk reads as zeros.
        arrays = {"number": tiles + 1} | embedding.arrays
        layout = [(name, each.dtype.str, each.shape[1:]) for name, each in arrays.items()]
        records = np.rec.fromarrays(list(arrays.values()), layout, len(tiles))
        rows = np.asarray(records).view(np.uint8).reshape(len(tiles), -1)
        name = uuid.uuid4().hex
        partial = self.folder / f"{name}-{rows.nbytes}.partial"
        try:
            zarr.create_array(
                partial,
                data=rows,
                chunks=rows.shape,
                compressors=[ZstdCodec(level=1), Crc32cCodec()],
                attributes={"layout": layout},
            )
            size_bytes = sum(path.stat().st_size for path in partial.rglob("*") if path.is_file())
            partial.rename(self.folder / f"{name}-{size_bytes}.zarr")
            self._added_bytes += size_bytes
        except OSError as error:
            shutil.rmtree(partial, ignore_errors=True)
            raise StorageError(
                f"Cannot write the feature cache in {self.folder.parent}: {error.strerror}. "
                "Free some space, or set WEAKSTIL_CACHE to another folder."
            ) from error

    def make_room(self) -> None:
        make_room(self.folder, self._added_bytes)
        self._added_bytes = 0


def _read_segment(path: Path) -> tuple[Tiles, Embedding] | None:
    try:
        array = zarr.open_array(path, mode="r", zarr_format=3)
        stored: Any = array.attrs["layout"]
        layout = [(name, kind, tuple(shape)) for name, kind, shape in stored]
        records = np.asarray(array[:]).view(layout)[:, 0]
        numbers, *arrays = (np.ascontiguousarray(records[name]) for name, *_ in layout)
        if numbers.all():
            return numbers - 1, Embedding(*arrays)
    except (OSError, ValueError, LookupError, TypeError):
        pass
    shutil.rmtree(path, ignore_errors=True)
    return None
