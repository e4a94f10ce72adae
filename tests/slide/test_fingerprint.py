import os
import shutil

import pytest
import zarr

from napari_weakstil import open_slide
from napari_weakstil.slide import fingerprint
from napari_weakstil.slide.tiff import TiffSlide
from tests.slides import uncompressed_twins, write_aperio


@pytest.mark.parametrize("options", [{}, {"bigtiff": True}, {"byteorder": ">"}])
def test_a_few_pixels_of_an_uncompressed_slide_count_but_not_its_name_or_reader(tmp_path, options):
    first, second = uncompressed_twins(tmp_path, **options)
    copy = shutil.copy(first, tmp_path / "copy.tiff")
    assert open_slide(first).fingerprint == TiffSlide(copy).fingerprint
    assert open_slide(first).fingerprint != open_slide(second).fingerprint


def test_a_file_is_read_whole_once_and_again_when_rewritten_under_its_old_time(
    tmp_path, monkeypatch
):
    first, second = uncompressed_twins(tmp_path)
    before, times = open_slide(first).fingerprint, first.stat()
    with monkeypatch.context() as patch:
        patch.delattr(fingerprint, "xxhash")
        assert open_slide(first).fingerprint == before
    first.write_bytes(second.read_bytes())
    os.utime(first, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert open_slide(first).fingerprint == open_slide(second).fingerprint


def test_a_compressed_slide_is_only_sampled(painted_picture, tmp_path, monkeypatch):
    changed = painted_picture.copy()
    changed[100:140, 300:340] = 0
    paths = [
        write_aperio(tmp_path / f"{number}.svs", picture[:960, :1440], 0.5, (9000, 9000))
        for number, picture in enumerate((painted_picture, changed))
    ]
    monkeypatch.delattr(fingerprint, "xxhash")
    assert open_slide(paths[0]).fingerprint != open_slide(paths[1]).fingerprint


def test_a_few_pixels_of_an_uncompressed_zarr_count(tmp_path):
    array = zarr.create_array(
        tmp_path / "0", shape=(900, 900), dtype="u1", chunks=(300, 300), compressors=None
    )
    array[:] = 200
    before = fingerprint.folder_fingerprint(tmp_path / "0")
    array[310, 310] = 0
    assert fingerprint.folder_fingerprint(tmp_path / "0") != before


def test_the_files_behind_an_mrxs_preview_count(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / f"{name}.mrxs").write_text("one preview")
        (tmp_path / name / "Slidedat.ini").write_text(f"SLIDE_ID={name}")
    assert len({fingerprint.file_fingerprint(path) for path in tmp_path.glob("*.mrxs")}) == 2


def test_fingerprints_never_change_since_saved_work_is_filed_under_them(data):
    paths = "slides/aperio/CMU-1-Small-Region.svs", "atlas/breast-lobular.svs"
    small, large = (open_slide(data / path) for path in paths)
    assert (small.fingerprint[:16], large.fingerprint[:16]) == (
        "5190169b99ac5013",
        "2e0d6d5ced36280a",
    )
    old = small.version_1_fingerprint[:16], large.version_1_fingerprint[:16]
    assert old == ("1f4a93d425c62740", "923500181130ff85")
