"""Files as labs have them, through the commands."""

import gzip
import json
import os
import shutil
import subprocess
import zipfile

import numpy as np
import pytest
import shapely
from PIL import Image

from napari_weakstil import TumorBed, open_slide, score_slide, write_results
from napari_weakstil.bed.tumor_bed import Exclusion
from napari_weakstil.errors import SlideError
from napari_weakstil.study.study import open_study
from tests.cli.running import WEAKSTIL, lines, weakstil
from tests.slides import damage_stored_tile, write_aperio

RIGHT_HALF = shapely.box(512, 0, 1024, 512)


def scored(*arguments):
    return lines(weakstil("score", *arguments, "--json"))


@pytest.mark.parametrize(
    ("name", "options", "left_out"),
    [
        ("name-without-class.geojson", ["--class", "Tumor bed"], []),
        ("class-in-attribute.xml", [], ["Carcinoma in situ"]),
        ("bcss-names.xml", ["--class", "roi"], ["mostly_dcis", "necrosis_or_debris"]),
        ("qupath-classes.geojson", ["--class", "Tumor"], ["Necrosis*", "Tumor: DCIS"]),
        ("qupath-numbered-and-cores.geojson", [], ["Necrosis 2"]),
        ("packed.geojson.gz", [], []),
    ],
)
def test_outlines_give_the_right_half(cases, name, options, left_out):
    slide = next(cases.rglob("pair.tif"))
    (found,) = scored(slide, "--bed", cases / "outlines" / name, *options)
    assert found["stil_percent"] == score_slide(slide, TumorBed((RIGHT_HALF,))).stil_percent
    assert found["bed_area_mm2"] == pytest.approx(0.256**2)
    assert found["classes"]["left_out"] == left_out


@pytest.mark.parametrize(
    ("name", "choices", "chosen", "area_px"),
    [
        ("class-in-label.geojson", ["Tumor", "TILs", "Other"], "tumor", 1_393_747),
        ("name-without-class.geojson", ["Tumor bed", "Lymph node"], "Tumor bed", 512**2),
        ("nine-classes.png", ["value 1"], "1", 3_396_318),
    ],
)
def test_classes_are_never_merged(cases, name, choices, chosen, area_px):
    refused = weakstil("bed", cases / "outlines" / name)
    assert refused.exit_code == 1
    assert all(each in refused.stderr for each in choices)
    (found,) = lines(weakstil("bed", cases / "outlines" / name, "--class", chosen, "--json"))
    assert found["area_px"] == pytest.approx(area_px, rel=0.002)


@pytest.mark.parametrize(
    ("name", "like"),
    [
        ("jpeg2000-rgb.ome.tif", "pair.tif"),
        ("versa.scn", "sharp.tif"),
        ("left.bif", "sharp.tif"),
        ("dicom-padded-levels", "sharp.tif"),
    ],
)
def test_slides_score_as_the_same_pixels_in_a_clean_file(cases, name, like):
    bed = cases / "slides" / f"{name}.geojson"
    (found,) = scored(
        cases / "slides" / name, *(["--bed", bed] if bed.exists() else ["--whole-tissue"])
    )
    (clean,) = scored(next(cases.rglob(like)), "--whole-tissue")
    assert found["stil_percent"] == pytest.approx(clean["stil_percent"], abs=3)


def test_a_gdc_download_is_two_slides_with_outlines_beside_them_or_at_the_top(cases, tmp_path):
    folder = shutil.copytree(cases / "cohorts/gdc", tmp_path / "gdc", copy_function=shutil.copyfile)
    first, second = sorted(folder.rglob("*.svs"))
    assert len(scored(folder, "--whole-tissue", "--out", folder / "results")) == 2
    outline = shapely.to_geojson(shapely.box(0, 0, 500, 500))
    beds = [first.with_suffix(".geojson"), folder / f"{second.stem}.geojson"]
    for path in beds:
        path.write_text(outline)
    (folder / "tissue").mkdir()
    Image.fromarray(np.eye(64, dtype=bool)).save(folder / "tissue/mask.tif")
    assert [each["bed_source"] for each in scored(folder)] == list(map(str, beds))

    assert weakstil("study", "new", folder, "--reader", "A", "--cutoff", 33).exit_code == 0
    assert not open_study(tmp_path).holds(first)
    moved = folder.rename(tmp_path / "moved")
    (alone,) = scored(moved / second.relative_to(folder))
    assert (alone["cutoff_percent"], alone["bed_source"]) == (33, str(moved / beds[1].name))

    labels = tmp_path / "labels.csv"
    labels.write_text(f"slide,stil\n{first.stem},10\n{second.stem},60\n")
    trained = weakstil("train", labels, "--slides", moved, "--out", tmp_path / "model")
    assert "Left out" not in trained.stderr
    assert " 2" in trained.stderr


def test_features_may_have_a_leading_axis(cases, tmp_path):
    folder = cases / "cohorts/leading-axis"
    arguments = "--features", folder / "features", "--out", tmp_path, "--epochs", 1, "--json"
    (found,) = lines(weakstil("train", folder / "labels.csv", *arguments))
    assert (found["n"], found["left_out"]) == (20, [])


def test_a_table_in_a_legacy_encoding_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "a.csv").write_bytes("patient,a,b\nMüller,10,9\nMöller,60,9\n".encode("cp1252"))
    result = weakstil("evaluate", tmp_path / "a.csv", "--predicted", "a", "--reference", "b")
    assert "CSV UTF-8" in result.stderr


def feature(area, **properties):
    return {"type": "Feature", "geometry": area.__geo_interface__, "properties": properties}


def test_a_class_in_the_bed_is_named_until_it_is_left_out(painted_slide):
    shapes = [
        feature(shapely.box(0, 0, 1024, 1024), label="Tumor"),
        feature(shapely.box(0, 0, 512, 1024), label="Fat"),
        feature(shapely.box(1024, 0, 1500, 512), label="Skin"),
    ]
    with zipfile.ZipFile(painted_slide.with_suffix(".zip"), "w") as archive:
        archive.writestr("painted.geojson", json.dumps(shapes))
    (whole,) = scored(painted_slide, "--class", "tumor")
    assert (whole["classes"]["ignored"], whole["classes"]["overlapping"]) == (
        ["Fat", "Skin"],
        ["Fat"],
    )
    assert any("scored: Fat." in note for note in whole["notes"])
    (half,) = scored(painted_slide, "--class", "tumor", "--exclude-class", "FAT")
    assert half["bed_area_mm2"] == pytest.approx(whole["bed_area_mm2"] / 2)
    assert (half["classes"]["left_out"], half["classes"]["overlapping"]) == (["Fat"], [])


def test_a_packed_outline_cannot_exceed_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr("napari_weakstil.bed.files.MAX_OUTLINE_BYTES", 10**6)
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b" " * 10**7))
    assert "more than 1 MB" in weakstil("bed", tmp_path / "a.json.gz").stderr


@pytest.mark.parametrize(("option", "name"), [("--out", "results"), ("--table", "a.csv")])
def test_an_output_that_cannot_be_written_is_refused_before_the_work(painted_slide, option, name):
    result = weakstil("score", painted_slide, "--whole-tissue", option, painted_slide / name)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "Cannot write" in result.stderr
    assert not os.listdir(os.environ["WEAKSTIL_CACHE"])  # noqa: PTH208


def test_a_closed_pipe_loses_no_table(painted_slide, tmp_path):
    arguments = ["score", painted_slide, "--whole-tissue", "--table", tmp_path / "a.csv"]
    with subprocess.Popen([*WEAKSTIL, *arguments], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == 0
    assert "painted.tiff" in (tmp_path / "a.csv").read_text("utf-8-sig")


def test_a_cache_that_cannot_be_written_stops_only_embed(painted_slide, tmp_path, monkeypatch):
    (usual,) = scored(painted_slide, "--whole-tissue")
    monkeypatch.setenv("WEAKSTIL_CACHE", str(painted_slide / "cache"))
    (slower,) = scored(painted_slide, "--whole-tissue", "--out", tmp_path / "results")
    assert slower["stil_percent"] == usual["stil_percent"]
    assert (
        "Cannot write the feature cache"
        in weakstil("embed", painted_slide, "--whole-tissue").stderr
    )


def test_a_large_damaged_area_can_be_excluded(painted_picture, tmp_path):
    path = write_aperio(tmp_path / "a.svs", painted_picture, 0.5, downsamples=(1,))
    for index in (row * 7 + column for row in range(5) for column in range(3, 7)):
        damage_stored_tile(path, 0, index)
    bed = TumorBed((shapely.box(0, 0, 1536, 1024),), (Exclusion(shapely.box(512, 0, 1536, 1024)),))
    with pytest.raises(SlideError, match="Most of the bed"):
        score_slide(path, TumorBed(bed.regions))
    assert write_results(score_slide(open_slide(path), bed), tmp_path).exists()
    assert json.loads((tmp_path / "a.score.json").read_text())["exclusions"][0]["points"] is None
