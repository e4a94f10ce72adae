import os
import shutil
import subprocess
import sys
from contextlib import suppress
from itertools import repeat

import numpy as np
import pytest
import shapely
import simplejpeg
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms

from napari_weakstil import WHOLE_TISSUE, TumorBed, open_slide, score_slide, write_results
from napari_weakstil.errors import SlideError
from napari_weakstil.slide.overview import read_scaled
from napari_weakstil.slide.pyramid import lazy_pyramid
from napari_weakstil.study.pairing import list_slides
from tests.slide.layouts import LAYOUTS, leica_with_bounds, ome_tiff, ome_zarr, plain_tiff

CMU_1 = (
    "aperio/CMU-1-Small-Region.svs",
    "dicom/CMU-1-Small-Region",
    "generic-tiff/CMU-1-Small-Region.webp.tiff",
)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_pixels_size_and_levels_it_was_written_with(
    painted_picture, tmp_path, layout
):
    picture = np.tile(painted_picture[:700], (1, 2, 1))[:, :2300]
    slide = open_slide(LAYOUTS[layout](tmp_path, picture))
    assert (slide.mpp, slide.why_not_he) == (pytest.approx(0.5), None)
    assert [level.downsample for level in slide.levels[1:]] == [4] * (
        "ome" in layout or "sub" in layout
    )
    assert np.array_equal(lazy_pyramid(slide)[0].compute(), picture)
    assert np.array_equal(slide.read(0, 2100, 301, 300, 500)[:399, :200], picture[301:, 2100:])
    assert (slide.read(0, 2300, 0, 9, 9) == 255).all()
    assert slide.fingerprint != open_slide(LAYOUTS[layout](tmp_path, picture[::-1])).fingerprint


def test_every_public_file_opens_in_its_right_colors(data):
    for folder in (data / "slides").iterdir():
        for path in list_slides(folder):
            slide = open_slide(path)
            assert bool(slide.why_not_he) == (path.suffix == ".ndpi"), path
            if not slide.why_not_he and path.stem != "1065626":
                pixels = lazy_pyramid(slide)[-1].compute().astype(int)
                red, green, blue = pixels[pixels.sum(-1) < 550].mean(0)
                assert green + 10 < min(red, blue), path
    assert open_slide(data / "slides/ome-tiff/OS-1-detail.ome.tif").mpp == pytest.approx(
        0.2271, abs=1e-4
    )


def test_the_copies_of_cmu_1_score_alike(data, model):
    scores = [
        score_slide(data / "slides" / name, WHOLE_TISSUE, mpp=0.499, model=model) for name in CMU_1
    ]
    assert np.ptp([score.stil_percent for score in scores]) < 2


def test_a_dicom_series_is_one_slide_by_any_file_or_its_folder(data):
    folder = data / "slides" / CMU_1[1]
    assert len({open_slide(path).fingerprint for path in [folder, *folder.iterdir()]}) == 1
    assert (len(list_slides(folder)), list_slides(folder.parent)) == (1, [folder])


@pytest.mark.parametrize(("mpp_x", "mpp_y"), [(0.25, 0.5), (0.5, 0.4)])
def test_pixels_that_are_not_square_give_the_same_tiles_area_and_score(
    tissue_picture, model, tmp_path, mpp_x, mpp_y
):
    def score(mpp_x, mpp_y):
        stretch = np.array([0.5 / mpp_x, 0.5 / mpp_y])
        size = np.rint(stretch * tissue_picture.shape[1::-1]).astype(int).tolist()
        picture = np.asarray(Image.fromarray(tissue_picture).resize(size, Image.Resampling.LANCZOS))
        path = plain_tiff(tmp_path, picture, mpp_x, mpp_y, tile=(256, 256))
        bed = TumorBed(
            (shapely.transform(shapely.Point(1500, 1200).buffer(700), lambda p: p * stretch),)
        )
        return score_slide(path, bed, model=model), score_slide(path, WHOLE_TISSUE, model=model)

    for square, oblong in zip(score(0.5, 0.5), score(mpp_x, mpp_y), strict=True):
        assert oblong.tile_map.tiles.tolist() == square.tile_map.tiles.tolist()
        assert oblong.bed_area_mm2 == pytest.approx(square.bed_area_mm2, rel=0.01)
        assert oblong.stil_percent == pytest.approx(square.stil_percent, abs=1)
    assert write_results(oblong, tmp_path / "out").exists()


def test_on_a_slide_with_bounds_a_qupath_outline_lands_on_its_tissue_in_and_out(
    painted_picture, model, tmp_path
):
    drawn = shapely.box(0, 512, 1024, 1024)
    (tmp_path / "qupath.geojson").write_text(shapely.to_geojson(drawn))
    slide = open_slide(leica_with_bounds(tmp_path, painted_picture, (2048, 1536)))
    score = score_slide(slide, tmp_path / "qupath.geojson", model=model)
    plain = score_slide(plain_tiff(tmp_path, painted_picture), TumorBed((drawn,)), model=model)
    assert (slide.scan_origin_px, score.stil_percent) == (
        (2048, 1536),
        pytest.approx(plain.stil_percent, abs=0.1),
    )
    assert score_slide(slide, WHOLE_TISSUE, model=model).tiles == 6
    write_results(score, tmp_path)
    for name in ("a.scored.geojson", "a.tiles.geojson"):
        assert shapely.from_geojson((tmp_path / name).read_text()).bounds == drawn.bounds


def test_unscanned_tiles_and_chunks_are_white(tmp_path):
    picture = np.zeros((256, 512, 3), np.uint8)
    picture[:, :256] = 90
    tiles = iter([picture[:, :256], None])
    sparse = plain_tiff(
        tmp_path, tiles, shape=picture.shape, dtype="u1", tile=(256, 256), compression="webp"
    )
    rgba = np.dstack([picture, np.where(picture[..., 0], 255, 0).astype(np.uint8)])
    tifffile.imwrite(tmp_path / "alpha.tif", rgba)
    for path in (sparse, ome_zarr(tmp_path, picture), tmp_path / "alpha.tif"):
        assert np.array_equal(open_slide(path).read(0, 0, 0, 512, 256), np.where(picture, 90, 255))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rgb: rgb[..., 1], "is gray"),
        (lambda rgb: rgb.astype(np.uint16) * 16, "16-bit"),
        (lambda rgb: (255 - rgb[..., [1, 0, 1]]) // np.array([1, 4, 1], np.uint8), "fluorescence"),
    ],
)
def test_what_cannot_be_he_is_shown_but_not_scored(painted_picture, tmp_path, change, cause):
    path = plain_tiff(tmp_path, change(painted_picture), tile=(256, 256))
    assert lazy_pyramid(open_slide(path))[-1].compute().std() > 10
    with pytest.raises(SlideError, match=cause):
        score_slide(path, WHOLE_TISSUE)


def test_a_corrupt_tile_is_lost_alone_and_a_cut_file_is_refused(painted_picture, model, tmp_path):
    path = plain_tiff(tmp_path, painted_picture, tile=(256, 256), compression="jpeg2000")
    with path.open("r+b") as file:
        file.seek(tifffile.TiffFile(path).pages[0].dataoffsets[0])
        file.write(bytes(200))
    score = score_slide(path, WHOLE_TISSUE, model=model)
    assert (score.tiles, score.unreadable_tiles) == (5, 1)
    os.truncate(path, path.stat().st_size - 5000)
    with pytest.raises(SlideError, match="cut short"):
        open_slide(path)


def test_an_ome_zarr_that_lacks_a_chunk_says_so_and_a_removed_one_gives_no_score(
    painted_picture, model, tmp_path
):
    path = ome_zarr(tmp_path, painted_picture)
    assert not open_slide(path).remarks
    next(path.glob("0/0.1.*")).unlink()
    assert "1 chunks are absent" in score_slide(path, WHOLE_TISSUE, mpp=0.4).notes()[-1]
    with pytest.raises(SlideError, match="Cannot open"):
        score_slide(path, WHOLE_TISSUE, model=model, on_progress=lambda _: shutil.rmtree(path))


def test_an_icc_profile_is_not_applied(painted_picture, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    for compression in ("zlib", "webp"):
        path = plain_tiff(
            tmp_path, painted_picture, tile=(256, 256), compression=compression, iccprofile=swapped
        )
        assert np.array_equal(open_slide(path).read(0, 0, 0, 300, 300), painted_picture[:300, :300])


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's account of peak memory")
def test_a_60_000_px_image_with_one_level_opens_in_bounded_memory(painted_picture, tmp_path):
    tile = simplejpeg.encode_jpeg(
        np.full((1024, 1024, 3), (200, 120, 190), np.uint8), 70, colorsubsampling="420"
    )
    path = plain_tiff(
        tmp_path,
        repeat(tile, 59**2),
        shape=(60_000, 60_000, 3),
        dtype="u1",
        tile=(1024, 1024),
        compression="jpeg",
        photometric="ycbcr",
    )
    program = (
        "import sys, napari_weakstil as w; from napari_weakstil.slide.pyramid import lazy_pyramid;"
        "print(lazy_pyramid(w.open_slide(sys.argv[1]))[-1].compute()[500, 500, 1]);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    green, peak_kb = map(
        int, subprocess.check_output([sys.executable, "-c", program, path]).split()
    )
    assert (green, peak_kb < 600_000) == (pytest.approx(120, abs=3), True)


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(-900, 400), st.integers(0, 255)), min_size=1, max_size=3))
def test_a_mutated_header_gives_pixels_or_a_sentence(painted_picture, tmp_path, changes):
    path = ome_tiff(tmp_path, painted_picture[:64, :64], "RGB")
    content = bytearray(path.read_bytes())
    for at, value in changes:
        content[at] = value
    path.write_bytes(content)
    with suppress(SlideError):
        assert read_scaled(open_slide(path), 1, 0, 0, 64, 64).shape == (64, 64, 3)
