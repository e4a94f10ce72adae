"""Files that could pass for another picture than the one they hold."""

import json
import os

import numpy as np
import pytest
import shapely
import simplejpeg
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from napari_weakstil import find_case, open_slide
from napari_weakstil.errors import SlideError
from napari_weakstil.slide.levels import StoredSize, trusted_levels
from napari_weakstil.study.work import own_work_folder
from tests.slide.layouts import plain_tiff


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a.vsi", "Olympus VSI.*bioformats2raw"),
        ("a.isyntax", "isyntax2raw"),
        ("a.scn", "not a slide that can be read"),
        ("a.xyz", "not a slide that can be read"),
    ],
)
@pytest.mark.parametrize("tile", [None, (256, 256)])
def test_a_container_is_never_opened_as_its_first_picture(
    tmp_path, painted_picture, name, words, tile
):
    path = plain_tiff(tmp_path, painted_picture, tile=tile).rename(tmp_path / name)
    with pytest.raises(SlideError, match=words):
        open_slide(path)


def test_a_mirax_file_without_its_folder_is_not_its_thumbnail(tmp_path, painted_picture):
    Image.fromarray(painted_picture).save(tmp_path / "a.mrxs", "JPEG")
    with pytest.raises(SlideError, match="lacks its folder"):
        open_slide(tmp_path / "a.mrxs")


def test_overlapping_ventana_tiles_are_refused_with_a_converter(cases, tmp_path):
    data = (cases / "slides/left.bif").read_bytes().replace(b'OverlapX="0"', b'OverlapX="9"')
    (tmp_path / "a.bif").write_bytes(data)
    with pytest.raises(SlideError, match=r"LEFT.*Convert it"):
        open_slide(tmp_path / "a.bif")


@pytest.mark.parametrize("tile", [None, (256, 256)])
def test_an_uncompressed_file_that_ends_in_zeros_is_damaged(tmp_path, painted_picture, tile):
    path = plain_tiff(tmp_path, painted_picture[:900, :1300], tile=tile)
    assert open_slide(path).size_px == (1300, 900)
    size = path.stat().st_size
    os.truncate(path, size * 3 // 4)
    os.truncate(path, size)
    with pytest.raises(SlideError, match="ends in zeros"):
        open_slide(path)


def test_a_sparse_tiff_does_not_shift_outlines(tmp_path, painted_picture):
    tiles = [b""] * 3 + [
        simplejpeg.encode_jpeg(painted_picture[:256, :256].copy(), colorsubsampling="420")
    ]
    shape = {"shape": (512, 512, 3), "dtype": np.uint8, "tile": (256, 256)}
    tifffile.imwrite(tmp_path / "a.tif", iter(tiles), compression="jpeg", metadata=None, **shape)
    assert open_slide(tmp_path / "a.tif").scan_origin_px == (0, 0)


@given(st.integers(3000, 90_000), st.integers(3000, 90_000), st.sampled_from([2, 3, 4]))
def test_padded_levels_have_their_stated_scale(width, height, step):
    scales = [step**n for n in range(3)]
    sizes = [
        StoredSize(*(-(-side // scale // 256) * 256 for side in (width, height)), 256, scale / 4)
        for scale in scales
    ]
    for index, level in trusted_levels(sizes).items():
        assert sizes[0].width_px / level.downsample == pytest.approx(
            sizes[0].width_px / scales[index], abs=4
        )
    assert len(trusted_levels(sizes)) == 3


@given(st.integers(3000, 90_000), st.integers(3000, 90_000), st.sampled_from([1, 7.0, None]))
def test_a_wrong_spacing_does_not_change_unpadded_levels(width, height, spacing):
    sizes = [StoredSize(width // scale, height // scale, 256, spacing) for scale in (1, 4, 16)]
    found = [level.downsample for level in trusted_levels(sizes).values()]
    assert found == pytest.approx([1, 4, 16], 0.01)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_a_picture_and_the_bed_that_was_saved_before(tmp_path, orientation):
    pixels = np.full((60, 100, 3), 255, np.uint8)
    pixels[10:20, 10:40] = 200, 0, 0
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(pixels).save(path := tmp_path / "a.png", exif=exif)
    slide = open_slide(path)
    upright = slide.read(0, 0, 0, *slide.size_px)
    with Image.open(path) as stored:
        assert np.array_equal(upright, ImageOps.exif_transpose(stored))
    saved = {
        "format_version": 1, "slide": str(path), "saved": None, "reading": {}, "given_mpp": 0.5,
        "imported_bed": None, "imported_files": [], "whole_tissue": False, "exclusions": [],
        "regions": [shapely.box(10, 10, 40, 20).wkb.hex()],
    }  # fmt: skip
    folder = own_work_folder().parent
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{slide.version_1_fingerprint[:32]}.json").write_text(json.dumps(saved))
    rows, columns = np.nonzero(upright[..., 1] == 0)
    red = columns.min(), rows.min(), columns.max() + 1, rows.max() + 1
    assert find_case(path).bed.area.bounds == red
