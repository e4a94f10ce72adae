"""Slide files for tests and benchmarks, in the layouts that scanners write."""

import io
from functools import cache
from itertools import product

import numpy as np
import tifffile
from PIL import Image

TILE_PX = 240


def write_aperio(path, picture, mpp, size=None, layout="rgb", downsamples=(1, 4, 16), quality=80):
    """Write `picture`, repeated to fill `size` (width, height), as an SVS.

    `layout` is rgb (shared tables and no color marker, as Aperio writes), ycbcr (4:2:0, whole
    streams), optimized (other Huffman tables in each tile) or jpeg2000.
    """
    picture = Image.fromarray(picture)
    width, height = size or picture.size
    description = "Aperio Image Library v12\r\ntest" + (f"|MPP = {mpp}" if mpp else "")
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for downsample in downsamples:
            shape = height // downsample, width // downsample, 3
            level = np.asarray(picture.reduce(downsample))
            tiff.write(
                _tiles(level, shape, layout, quality),
                shape=shape,
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                compression=33005 if layout == "jpeg2000" else "jpeg",
                compressionargs={"outcolorspace": "rgb"} if layout == "rgb" else None,
                photometric="rgb" if layout in ("rgb", "jpeg2000") else "ycbcr",
                subsampling=None if layout in ("rgb", "jpeg2000") else (2, 2),
                jpegtables=_tables(quality) if layout == "rgb" else None,
                description=description,
                metadata=None,
            )
    return path


def uncompressed_twins(folder, **options):
    """Two 27 MB slides that differ in a few pixels, where no sample of 0.1.0's fingerprint lies."""
    picture = np.random.default_rng(0).integers(150, 255, (3072, 3072, 3), np.uint8)
    for name in ("a.tiff", "b.tiff"):
        with tifffile.TiffWriter(folder / name, **options) as tiff:
            tiff.write(picture, tile=(256, 256), metadata=None)
            tiff.write(picture[::24, ::24] * 0 + 200, tile=(256, 256), subfiletype=1, metadata=None)
        picture[100:104, 300:304] = 0
    return folder / "a.tiff", folder / "b.tiff"


def damage_stored_tile(path, level, index):
    """Overwrite the middle of one stored tile, as a bad sector does."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages[level]
        offset, length = page.dataoffsets[index], page.databytecounts[index]
    with path.open("r+b") as file:
        file.seek(offset + length // 4)
        file.write(bytes(length // 2))


def _tiles(level, shape, layout, quality):
    @cache
    def encoded(y, x):
        rows = level.take(range(y, y + TILE_PX), axis=0, mode="wrap")
        return _encode(rows.take(range(x, x + TILE_PX), axis=1, mode="wrap"), layout, quality)

    for y, x in product(range(0, shape[0], TILE_PX), range(0, shape[1], TILE_PX)):
        yield encoded(y % level.shape[0], x % level.shape[1])


def _encode(pixels, layout, quality):
    file = io.BytesIO()
    tile = Image.fromarray(pixels)
    if layout == "jpeg2000":
        tile.save(file, "JPEG2000", no_jp2=True, irreversible=True, mct=1, quality_layers=[12])
    elif layout == "rgb":
        # Called YCbCr, the planes are stored as they are, under the component ids 1, 2 and 3.
        planes = Image.frombytes("YCbCr", tile.size, tile.tobytes())
        planes.save(file, "JPEG", qtables=_flat_tables(quality), subsampling=0, streamtype=2)
        stream = file.getvalue()
        return stream[:2] + stream[stream.index(b"\xff\xc0") :]
    else:
        tile.save(file, "JPEG", quality=quality, optimize=layout == "optimized")
    return file.getvalue()


@cache
def _flat_tables(quality):
    """The luminance table for all three planes."""
    file = io.BytesIO()
    Image.new("L", (8, 8)).save(file, "JPEG", quality=quality)
    return [Image.open(file).quantization[0]]


def _tables(quality):
    file = io.BytesIO()
    Image.new("YCbCr", (8, 8)).save(file, "JPEG", qtables=_flat_tables(quality), streamtype=1)
    return file.getvalue()
