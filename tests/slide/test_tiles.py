"""Each fast way to read gives OpenSlide's pixels."""

import numpy as np
import pytest
import torch

from napari_weakstil import open_slide
from napari_weakstil.slide import cuda_tiles
from napari_weakstil.slide.cuda_tiles import CudaTileReader
from napari_weakstil.slide.tiles import TileReader
from tests.slides import damage_stored_tile, write_aperio

# The GPU reader's logic is the same on the CPU, where torchvision decodes the joined streams.
DEVICES = [
    "cpu",
    pytest.param(
        "cuda",
        marks=[
            pytest.mark.cuda,
            pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"),
        ],
    ),
]


def corners(slide, tile_px):
    width, height = slide.size_px
    return np.array([(x, y) for y in range(0, height, tile_px) for x in range(0, width, tile_px)])


def worst_tile_error(pixels, slide, tile_px, wanted_px):
    expected, _ = TileReader(slide, tile_px, wanted_px, exact=True).read(corners(slide, tile_px))
    return (pixels.cpu().float() - expected).abs().mean((1, 2, 3)).max()


@pytest.mark.parametrize("layout", ["rgb", "ycbcr", "optimized", "jpeg2000"])
@pytest.mark.parametrize(("tile_px", "wanted_px"), [(512, 512), (551, 256), (1013, 256)])
def test_stored_tiles_match_openslide(painted_picture, tmp_path, layout, tile_px, wanted_px):
    picture = painted_picture[:1001, :1303]
    slide = open_slide(write_aperio(tmp_path / "a.svs", picture, 0.5, None, layout, (1,)))
    slide.read = None  # Falling back to OpenSlide would pass without testing anything.
    pixels, readable = TileReader(slide, tile_px, wanted_px).read(corners(slide, tile_px))
    assert readable.all()
    # A wavelet's half scale is centered on other points than a mean of four pixels.
    limit = 14 if layout == "jpeg2000" and tile_px > wanted_px else 2.5
    assert worst_tile_error(pixels, open_slide(slide.path), tile_px, wanted_px) < limit


@pytest.mark.parametrize(
    "name",
    [
        "aperio/CMU-1-Small-Region.svs",
        "aperio/tcga-cr-7395-01a-01-ts1.svs",
        "aperio/1065626.svs",
        "generic-tiff/CropBreastSlide.tiff",
    ],
)
def test_stored_tiles_of_real_files_match_openslide(data, name):
    slide = open_slide(data / "slides" / name)
    level = len(slide.levels) // 2 if name.endswith(".svs") else 0
    width, height = slide.levels[level].width_px, slide.levels[level].height_px
    box = 0, 0, width // 2 * 2, height // 2 * 2
    for shrink, limit in ((1, 1), (2, 6)):
        direct = (
            slide.stored_level(level).read(*box, shrink, slide.background_rgb, {}).astype(float)
        )
        expected = slide.read(level, *box).reshape(height // 2 * 2 // shrink, shrink, -1, shrink, 3)
        error = direct - expected.mean((1, 3))
        assert np.abs(error).mean() < limit
        assert np.abs(error.mean((0, 1))).max() < 1


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", ["rgb", "ycbcr"])
@pytest.mark.parametrize(("tile_px", "wanted_px"), [(512, 512), (551, 256)])
def test_joined_streams_match_openslide(
    painted_picture, tmp_path, device, layout, tile_px, wanted_px
):
    picture = painted_picture[:1001, :1303]
    slide = open_slide(write_aperio(tmp_path / "a.svs", picture, 0.5, None, layout, (1,)))
    reader = CudaTileReader(slide, tile_px, wanted_px, torch.device(device))
    pixels, _ = reader.read(corners(slide, tile_px))
    assert reader._is_verified
    assert pixels.device.type == device
    assert worst_tile_error(pixels, slide, tile_px, wanted_px) < 2.5


@pytest.mark.parametrize("device", DEVICES)
def test_joined_streams_of_a_real_scanner_match_openslide(data, device):
    slide = open_slide(data / "slides/aperio/CMU-1-Small-Region.svs")
    reader = CudaTileReader(slide, 513, 512, torch.device(device))
    pixels, _ = reader.read(corners(slide, 513))
    assert reader._is_verified
    assert worst_tile_error(pixels, slide, 513, 512) < 1


def test_a_decoder_that_gives_other_colors_is_not_used(painted_picture, tmp_path, monkeypatch):
    decode = cuda_tiles.decode_jpeg
    monkeypatch.setattr(
        cuda_tiles, "decode_jpeg", lambda *a: [each.roll(1, 0) for each in decode(*a)]
    )
    slide = open_slide(write_aperio(tmp_path / "a.svs", painted_picture, 0.5))
    pixels, _ = CudaTileReader(slide, 512, 512, torch.device("cpu")).read(corners(slide, 512))
    assert worst_tile_error(pixels, slide, 512, 512) < 1


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("layout", ["optimized", "jpeg2000"])
def test_tiles_that_cannot_be_joined_are_read_one_by_one(painted_picture, tmp_path, device, layout):
    slide = open_slide(write_aperio(tmp_path / "a.svs", painted_picture, 0.5, None, layout, (1,)))
    pixels, _ = CudaTileReader(slide, 512, 512, torch.device(device)).read(corners(slide, 512))
    assert worst_tile_error(pixels, slide, 512, 512) < 1


@pytest.mark.parametrize("device", [None, *DEVICES])
def test_a_damaged_stored_tile_loses_only_its_own_tile(painted_picture, tmp_path, device):
    path = write_aperio(tmp_path / "a.svs", painted_picture, 0.5, downsamples=(1,))
    damage_stored_tile(path, level=0, index=0)
    slide = open_slide(path)
    reader = (
        CudaTileReader(slide, 512, 512, torch.device(device))
        if device
        else TileReader(slide, 512, 512)
    )
    _, readable = reader.read(corners(slide, 512))
    assert readable.tolist() == [False, True, True, True, True, True]


def test_a_level_that_shrinks_by_a_hair_too_much_is_used(painted_picture, tmp_path):
    slide = open_slide(write_aperio(tmp_path / "a.svs", painted_picture[:1003, :1303], 0.25))
    assert slide.levels[1].downsample > 4
    assert slide.source_for(4) == (1, 1)
    assert slide.source_for(3.5) == (0, 2)


@pytest.mark.parametrize("device", DEVICES)
def test_a_tile_that_begins_where_its_level_ends_is_background(painted_picture, tmp_path, device):
    slide = open_slide(write_aperio(tmp_path / "a.svs", painted_picture[:480, :961], 0.25))
    reader = CudaTileReader(slide, 960, 240, torch.device(device))
    pixels, readable = reader.read(np.array([[960, 0]]))
    assert readable.all()
    assert pixels.min() == 255
