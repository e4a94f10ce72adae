import os

import numpy as np
import psutil
import pytest
import tifffile
from PIL import Image

from napari_weakstil import open_slide
from napari_weakstil.errors import PixelSizeError, SlideError, UnreadableRegionError
from napari_weakstil.slide.overview import read_scaled
from napari_weakstil.slide.pixel_size import PixelSize, UnknownPixelSize, stated_pixel_size
from napari_weakstil.slide.pyramid import lazy_pyramid
from tests.slide.layouts import ome_zarr
from tests.slides import damage_stored_tile, write_aperio


@pytest.mark.parametrize(
    "stated",
    [
        (None, None),
        (352.78, 352.78),  # 72 dpi
        (264.58, 264.58),  # 96 dpi
        (1000, 1000),
        (25, 25),
        (0.005, 0.005),
        (0.25, 25),
        (float("nan"), float("nan")),
        (2.5, 2.5, 40),
    ],
)
def test_an_implausible_pixel_size_is_unknown(stated):
    assert isinstance(stated_pixel_size(*stated), UnknownPixelSize)


@pytest.mark.parametrize(
    "name", ["generic-tiff/CropBreastSlide.tiff", "aperio/tcga-cr-7395-01a-01-ts1.svs"]
)
def test_a_slide_without_a_pixel_size_opens_and_asks(data, name):
    slide = open_slide(data / "slides" / name)
    assert lazy_pyramid(slide)[-1].compute().std() > 10
    with pytest.raises(PixelSizeError, match="--mpp"):
        _ = slide.mpp
    assert open_slide(slide.path, 0.5).pixel_size == PixelSize(0.5, "user")


def test_dicom_gives_the_pixels_of_its_svs(data):
    dicom = open_slide(min((data / "slides/dicom").rglob("*.dcm")))
    svs = open_slide(data / "slides/aperio/CMU-1-Small-Region.svs")
    assert dicom.mpp == pytest.approx(svs.mpp)
    first, second = (lazy_pyramid(each)[0][900:1500, 900:1500].compute() for each in (dicom, svs))
    # The DICOM copy was compressed again.
    assert np.abs(first.astype(int) - second).mean() < 8
    assert first.mean((0, 1)) == pytest.approx(second.mean((0, 1)), abs=1)


@pytest.mark.parametrize(
    "content", [b"", b"not a slide", b"II*\0" + bytes(40), b"\x89PNG\r\n\x1a\n"]
)
def test_a_file_that_is_no_slide_gets_a_sentence(tmp_path, content):
    (tmp_path / "é 試.svs").write_bytes(content)
    with pytest.raises(SlideError, match="é 試"):
        open_slide(tmp_path / "é 試.svs")


def test_a_gray_picture_is_not_he(tmp_path):
    Image.new("L", (9, 9)).save(tmp_path / "gray.png")
    assert "is gray" in open_slide(tmp_path / "gray.png").why_not_he


def test_unscanned_tiles_and_the_outside_are_white(tmp_path):
    tiles = iter([np.full((256, 256, 3), 90, np.uint8), None])
    tifffile.imwrite(
        tmp_path / "a.tiff", tiles, shape=(256, 512, 3), dtype="uint8", tile=(256, 256)
    )
    pixels = open_slide(tmp_path / "a.tiff").read_shrunk(0, 0, 0, 600, 300, 1)
    assert (pixels[:256, :256] == 90).all()
    assert (pixels[:, 256:] == 255).all()
    assert (pixels[256:] == 255).all()


def test_a_damaged_tile_leaves_the_rest_readable(painted_picture, tmp_path):
    path = write_aperio(tmp_path / "a.svs", painted_picture, 0.5, downsamples=(1,))
    damage_stored_tile(path, level=0, index=0)
    slide = open_slide(path)
    with pytest.raises(UnreadableRegionError):
        slide.read(0, 0, 0, 100, 100)
    assert slide.read(0, 500, 500, 100, 100).std() > 10
    overview = read_scaled(slide, 1, 0, 0, 512, 512)
    assert (overview[:128, :128] == 255).all()
    assert overview[256:, 256:].std() > 10


def test_a_marker_in_the_far_corner_stays_within_a_pixel_on_every_level(tmp_path):
    picture = np.full((3001, 5003, 3), 255, np.uint8)
    picture[2816:2944, 4800:4928] = 0
    pyramid = lazy_pyramid(
        open_slide(write_aperio(tmp_path / "a.svs", picture, 0.5, downsamples=(1, 4)))
    )
    assert [level.shape[1] for level in pyramid] == [5003, 2502, 1250, 625]
    for level in pyramid:
        center = np.argwhere(level.compute()[..., 0] < 128).mean(0) + 0.5
        assert center == pytest.approx(np.array([2880, 4864]) * level.shape[1] / 5003, abs=1)


def test_the_pyramid_reads_nothing_until_it_is_sliced(painted_slide):
    slide, reads = open_slide(painted_slide), []
    read = slide.read_shrunk
    slide.read_shrunk = lambda *box: reads.append(box) or read(*box)
    pyramid = lazy_pyramid(slide)
    assert not reads
    pyramid[0][600:700, 600:700].compute()
    assert reads == [(0, 512, 512, 512, 512, 1)]


@pytest.mark.parametrize("layout", ["tiles", "zarr", "strips"])
def test_a_closed_slide_keeps_no_file_open(painted_picture, painted_slide, tmp_path, layout):
    tifffile.imwrite(tmp_path / "strips.tif", painted_picture)
    paths = {"tiles": painted_slide, "zarr": ome_zarr(tmp_path, painted_picture)}
    path = paths.get(layout, tmp_path / "strips.tif")
    with open_slide(path) as slide:
        slide.read(0, 0, 0, 64, 64)
    assert str(path) not in [each.path for each in psutil.Process().open_files()]
    with pytest.raises(SlideError, match="closed"):
        slide.read(0, 0, 0, 64, 64)


def test_a_replaced_file_is_noticed(painted_slide):
    slide = open_slide(painted_slide)
    os.utime(painted_slide, (0, 0))
    with pytest.raises(SlideError, match="has changed"):
        slide.ensure_unchanged()
