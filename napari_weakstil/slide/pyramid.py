"""A slide as lazy dask arrays over a read-only zarr store."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator, Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial

import dask.array as da
import zarr
from zarr.abc.store import ByteRequest, Store
from zarr.core.buffer import Buffer, BufferPrototype

from napari_weakstil.slide.base import Level, Pixels, Slide
from napari_weakstil.slide.overview import read_scaled

CHUNK_PX = 512

# napari reads the coarsest level whole when a layer is added.
_COARSEST_SIDE_PX = 1024
_MAX_LEVEL_STEP = 3
# 75 MB: two screens of a 4K display.
_CACHED_CHUNKS = 96

# Not zarr's own threads: a slide that is itself read through zarr would wait for those.
_READERS = ThreadPoolExecutor(thread_name_prefix="weakstil-view")


def lazy_pyramid(slide: Slide) -> list[da.Array]:
    """Return (height, width, 3) arrays, finest first. Nothing is read until they are sliced."""
    # napari caches chunks by array name: equal names would show one slide's pixels for another.
    token = uuid.uuid4().hex
    read = lru_cache(_CACHED_CHUNKS)(partial(read_scaled, slide))
    arrays = []
    for index, level in enumerate(_display_levels(slide)):
        array = zarr.open_array(_LevelStore(read, level), mode="r", zarr_format=2)
        arrays.append(
            da.map_blocks(  # type: ignore[no-untyped-call]
                partial(_read_block, array),
                chunks=da.core.normalize_chunks(array.chunks, array.shape),  # type: ignore[no-untyped-call]
                dtype=array.dtype,
                meta=array[:0, :0, :0],
                name=f"slide-{token}-{index}",
            )
        )
    return arrays


def _read_block(array: zarr.Array, block_id: tuple[int, ...]) -> Pixels:  # type: ignore[type-arg]
    return array.get_block_selection(block_id)  # type: ignore[return-value]


def _display_levels(slide: Slide) -> list[Level]:
    """One for each halving: across a step of four, a view would hold 16 times its pixels."""
    levels = [slide.levels[0]]
    for stored in slide.levels[1:]:
        while stored.downsample / levels[-1].downsample > _MAX_LEVEL_STEP:
            levels.append(_halved(levels[-1]))
        levels.append(stored)
    # At least two, so that napari can show any slide in the layer of any other.
    while len(levels) < 2 or max(levels[-1].width_px, levels[-1].height_px) > _COARSEST_SIDE_PX:
        levels.append(_halved(levels[-1]))
    return levels


def _halved(level: Level) -> Level:
    width_px, height_px = (max(1, round(side / 2)) for side in (level.width_px, level.height_px))
    return Level(width_px, height_px, level.downsample * 2)


class _LevelStore(Store):
    """One level as an uncompressed zarr array whose chunks are read on demand."""

    supports_writes = supports_deletes = supports_listing = False

    def __init__(self, read: Callable[..., Pixels], level: Level) -> None:
        super().__init__(read_only=True)
        self._read, self._level = partial(read, level.downsample), level

    def __eq__(self, other: object) -> bool:
        return self is other

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if not await self.exists(key):
            return None
        if key == ".zarray":
            return prototype.buffer.from_bytes(self._metadata())
        row, column, _ = (int(index) * CHUNK_PX for index in key.split("."))
        pixels = await asyncio.wrap_future(
            _READERS.submit(self._read, column, row, CHUNK_PX, CHUNK_PX)
        )
        return prototype.buffer.from_array_like(pixels.reshape(-1))

    async def exists(self, key: str) -> bool:
        return key == ".zarray" or key[0].isdigit()

    def _metadata(self) -> bytes:
        return json.dumps({
            "zarr_format": 2, "dtype": "|u1", "order": "C", "fill_value": 255,
            "compressor": None, "filters": None, "chunks": [CHUNK_PX, CHUNK_PX, 3],
            "shape": [self._level.height_px, self._level.width_px, 3],
        }).encode()  # fmt: skip

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        raise NotImplementedError("Chunks are read whole.")

    async def set(self, key: str, value: Buffer) -> None:
        self._check_writable()

    async def delete(self, key: str) -> None:
        self._check_writable()

    def list(self, prefix: str = "") -> AsyncIterator[str]:
        raise NotImplementedError("Chunks are not listed.")

    list_prefix = list_dir = list
