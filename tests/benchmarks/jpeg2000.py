"""Reading alone, on one thread: a JPEG 2000 slide against OpenSlide and a resize."""

import os
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from napari_weakstil import open_slide
from napari_weakstil.features.grid import TileGrid
from napari_weakstil.features.order import reading_order
from napari_weakstil.slide.tiles import TileReader
from tests.benchmarks.common import scratch, tissue_slide

# A bed of 100 mm² on a 40× scan, whose tiles do not line up with the stored ones.
MPP, SIDE_PX = 0.2527, 39 * 1013


def scanner_tiles(path):
    """The stored tiles of a TCGA slide, repeated."""
    source = Path(os.environ["WEAKSTIL_DATA"], "slides/aperio/tcga-cr-7395-01a-01-ts1.svs")
    with tifffile.TiffFile(source) as tiff:
        page = tiff.pages[0]
        tiles = [
            data for data, _ in tiff.filehandle.read_segments(page.dataoffsets, page.databytecounts)
        ]
    tifffile.imwrite(
        path, islice(cycle(tiles), (-(-SIDE_PX // 256)) ** 2), shape=(SIDE_PX, SIDE_PX, 3),
        dtype="u1", tile=(256, 256), compression=33005, photometric="rgb", metadata=None,
        description=f"Aperio Image Library v12\r\ntest|MPP = {MPP}",
    )  # fmt: skip
    return path


def compare(label, path):
    slide = open_slide(path)
    grid = TileGrid.of(slide)
    tiles, side = np.arange(grid.rows * grid.columns), grid.tile_px
    started_at = time.perf_counter()
    # A sixth of them, row by row, which suits OpenSlide's own cache of tiles.
    sample = tiles[: len(tiles) // 6]
    for x, y in grid.corners_px(sample).tolist():
        region = slide._handle.read_region((x, y), 0, (side, side))
        region.convert("RGB").resize((512, 512), Image.Resampling.BILINEAR)
    plain_s = (time.perf_counter() - started_at) * len(tiles) / len(sample)
    for wanted_px in (512, 256):
        reader, started_at = TileReader(slide, side, wanted_px), time.perf_counter()
        for block in reading_order(tiles, grid, reader.block_side):
            reader.read(grid.corners_px(block))
        print(f"{label}, to {wanted_px} px: {plain_s / (time.perf_counter() - started_at):.1f} ×")


if __name__ == "__main__":
    with scratch() as folder:
        compare("A scanner's tiles", scanner_tiles(folder / "a.svs"))
        compare("Enlarged patches", tissue_slide(folder / "b.svs", (SIDE_PX,) * 2, MPP, "jpeg2000"))
