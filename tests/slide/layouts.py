"""One picture, written in the layouts that OpenSlide refuses or misreads."""

from functools import partial

import numpy as np
import tifffile
import zarr
from PIL import Image


def _levels(picture):
    return [picture, np.asarray(Image.fromarray(picture).reduce(4))]


def plain_tiff(folder, picture, mpp_x=0.5, mpp_y=0.5, **options):
    resolution = {"resolution": (1e4 / mpp_x, 1e4 / mpp_y), "resolutionunit": "centimeter"}
    tifffile.imwrite(folder / "a.tif", picture, metadata=None, **resolution, **options)
    return folder / "a.tif"


def ome_tiff(folder, picture, channels="", label=False):
    """With `channels`, one page for each in that order. Levels are SubIFDs."""
    metadata = {"axes": "CYX" if channels else "YXS"}
    for axis in "XY":
        metadata |= {f"PhysicalSize{axis}": 500, f"PhysicalSize{axis}Unit": "nm"}
    if channels:
        metadata["Channel"] = {"Name": list(channels)}
    options = {"tile": (256, 256), "photometric": "minisblack" if channels else "rgb"}
    with tifffile.TiffWriter(folder / "a.ome.tif") as tiff:
        if label:
            tiff.write(
                np.zeros((3000, 3000, 3), np.uint8), compression="zlib", metadata={"Name": "label"}
            )
        for index, level in enumerate(_levels(picture)):
            planes = np.stack([level[..., "RGB".index(c)] for c in channels]) if channels else level
            extra = {"subfiletype": 1} if index else {"subifds": 1, "metadata": metadata}
            tiff.write(planes, **options, **extra)
    return folder / "a.ome.tif"


def subifd_tiff(folder, picture):
    first, second = _levels(picture)
    with tifffile.TiffWriter(folder / "a.tif") as tiff:
        options = {"tile": (256, 256), "resolutionunit": "centimeter", "metadata": None}
        tiff.write(first, subifds=1, resolution=(2e4, 2e4), **options)
        tiff.write(second, subfiletype=1, resolution=(5e3, 5e3), **options)
    return folder / "a.tif"


def ome_zarr(folder, picture, version=2, inner=""):
    """The scale that it states for the second level is wrong."""
    image = zarr.open_group(folder / "a.ome.zarr", mode="w", zarr_format=version)
    image = image.create_group(inner) if inner else image
    for index, level in enumerate(_levels(picture)):
        planes = level.transpose(2, 0, 1)[None, :, None]
        image.create_array(str(index), data=planes, chunks=(1, 1, 1, 256, 256), fill_value=0)
    axes = [{"name": "t"}, {"name": "c", "type": "channel"}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    datasets = [
        {"path": str(i), "coordinateTransformations": [{"type": "scale", "scale": [1, 1, 1, s, s]}]}
        for i, s in enumerate((0.5, 1.0))
    ]
    described = {"multiscales": [{"axes": axes, "datasets": datasets}]}
    image.attrs.update({"ome": described} if version == 3 else described)
    return folder / "a.ome.zarr"


def leica_with_bounds(folder, picture, corner_px):
    """A scanned area that lies at `corner_px` on a larger slide."""
    height, width = picture.shape[:2]
    size, (x, y) = f'sizeX="{width}" sizeY="{height}"', corner_px
    description = (
        '<?xml version="1.0"?><scn xmlns="http://www.leica-microsystems.com/scn/2010/10/01">'
        '<collection sizeX="4000000" sizeY="3000000"><image>'
        f'<pixels {size}><dimension {size} r="0" ifd="0"/></pixels>'
        f'<view sizeX="{500 * width}" sizeY="{500 * height}" '
        f'offsetX="{500 * x}" offsetY="{500 * y}"/>'
        "<scanSettings><objectiveSettings><objective>20</objective></objectiveSettings>"
        "<illuminationSettings><illuminationSource>brightfield</illuminationSource>"
        "</illuminationSettings></scanSettings></image></collection></scn>"
    )
    path = plain_tiff(folder, picture, tile=(256, 256), bigtiff=True, description=description)
    return path.rename(path.with_suffix(".scn"))


def _channel_pages(folder, picture):
    return plain_tiff(folder, picture.transpose(2, 0, 1), photometric="minisblack", tile=(256, 256))


def _imagej(folder, picture):
    tifffile.imwrite(
        folder / "a.tif", picture, imagej=True, resolution=(2, 2), metadata={"unit": "micron"}
    )
    return folder / "a.tif"


LAYOUTS = {
    "strips": partial(plain_tiff, rowsperstrip=7, compression="lzw"),
    "one strip": plain_tiff,
    "webp": partial(plain_tiff, tile=(256, 256), compression="webp"),
    "jpeg 2000": partial(plain_tiff, tile=(256, 256), compression="jpeg2000"),
    "channel pages": _channel_pages,
    "imagej": _imagej,
    "subifds": subifd_tiff,
    "ome-tiff after its label": partial(ome_tiff, label=True),
    "ome-tiff, a page a channel": partial(ome_tiff, channels="BGR"),
    "ome-zarr 0.4": ome_zarr,
    "ome-zarr 0.5, nested": partial(ome_zarr, version=3, inner="0"),
}
