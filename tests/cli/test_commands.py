import csv
import json
import re
import subprocess
import sys

import numpy as np
import pytest
import shapely
from PIL import Image

from napari_weakstil import Exclusion, TumorBed, open_slide, write_bed
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.study.reading import Reading
from napari_weakstil.study.work import Work, WorkFile
from tests.cli.running import WEAKSTIL, lines, weakstil

BED = TumorBed(
    (shapely.box(0, 0, 1400, 1000),), (Exclusion(shapely.box(0, 600, 400, 1000), "DCIS"),)
)


@pytest.fixture
def bed(tmp_path):
    write_bed(BED, tmp_path / "PAINTED.geojson", None)
    return tmp_path / "PAINTED.geojson"


def test_score_prints_and_writes_one_number(painted_slide, bed, tmp_path):
    (printed,) = lines(
        weakstil("score", painted_slide, "--bed", bed, "--json", "--out", tmp_path / "out")
    )
    expected = {
        "tiles": 6,
        "unreadable_tiles": 0,
        "tile_size_px": 512,
        "mpp": 0.5,
        "model": "m2c-stroma",
    }
    assert {name: printed[name] for name in expected} == expected
    assert printed["bed_area_mm2"] == pytest.approx(0.31)

    stored = json.loads((tmp_path / "out/painted.score.json").read_text())
    assert (stored["stil_percent"], stored["mpp_source"]) == (printed["stil_percent"], "file")
    assert stored["provenance"]["bed_sha256"] == BED.sha256
    with (tmp_path / "out/painted.tiles.csv").open() as file:
        tiles = np.array(
            [(row["stil_percent"], row["weight"]) for row in csv.DictReader(file)], float
        )
    assert np.average(tiles[:, 0], weights=tiles[:, 1]) == pytest.approx(printed["stil_percent"])
    assert tiles[:, 0].mean() == pytest.approx(printed["tile_mean_percent"])
    assert Image.open(tmp_path / "out/painted.heatmap.png").width > 800
    report = (tmp_path / "out/painted.report.html").read_text(encoding="utf-8")
    for text in (
        f"{printed['stil_percent']:.1f}%",
        "DCIS",
        "research only",
        stored["provenance"]["model_sha256"],
    ):
        assert text in report


def test_the_report_has_the_readers_saved_score(painted_slide, bed, tmp_path):
    WorkFile(open_slide(painted_slide)).save(Work(reading=Reading(stil_percent=37.5)))
    weakstil("score", painted_slide, "--bed", bed, "--out", tmp_path)
    assert "<td>37.5%" in (tmp_path / "painted.report.html").read_text(encoding="utf-8")


def test_a_failed_slide_does_not_stop_the_others(painted_slide, bed, tmp_path):
    result = weakstil(
        "score", tmp_path / "missing.svs", painted_slide, "--beds", tmp_path, "--json"
    )
    failed, scored = lines(result)
    assert result.exit_code == 1
    assert set(failed) == {"slide", "error"}
    assert scored["tiles"] == 6


def test_two_slides_with_one_name_keep_both_results(painted_picture, tmp_path):
    slides = [
        write_slide(tmp_path / name / "x.tiff", painted_picture[::step], 0.5)
        for name, step in (("a", 1), ("b", -1))
    ]
    weakstil("score", *slides, slides[1], "--whole-tissue", "--out", tmp_path / "out")
    assert len(list((tmp_path / "out").glob("*.score.json"))) == 2


def test_a_picture_needs_mpp_and_records_it(painted_picture, tmp_path):
    Image.fromarray(painted_picture).save(tmp_path / "a.png", dpi=(50800, 50800))
    refused = weakstil("score", tmp_path / "a.png", "--whole-tissue")
    assert (refused.exit_code, refused.stdout) == (1, "")
    assert "--mpp" in refused.stderr
    (printed,) = lines(
        weakstil("score", tmp_path / "a.png", "--whole-tissue", "--mpp", 0.5, "--json")
    )
    assert printed["mpp_source"] == "user"


def test_without_a_bed_there_is_no_score(painted_slide):
    refused = weakstil("score", painted_slide)
    assert (refused.exit_code, refused.stdout, "has no bed" in refused.stderr) == (1, "", True)


def test_embed_fills_the_cache_for_score(painted_slide, bed):
    first, again = (
        lines(weakstil("embed", painted_slide, "--bed", bed, "--json"))[0] for _ in range(2)
    )
    assert [(each["tiles"], each["embedded_tiles"]) for each in (first, again)] == [(6, 6), (6, 0)]
    assert lines(weakstil("score", painted_slide, "--bed", bed, "--json"))[0]["embedded_tiles"] == 0


def test_bed_describes_and_converts_but_never_overwrites(bed, tmp_path):
    (printed,) = lines(weakstil("bed", bed, "--json", "--out", tmp_path / "copy.geojson"))
    assert (printed["area_px"], printed["classes"]) == (1_240_000, ["Tumor bed", "DCIS"])
    copy, original = (json.loads(each.read_text()) for each in (tmp_path / "copy.geojson", bed))
    assert copy["features"] == original["features"]
    assert weakstil("bed", bed, "--out", bed).exit_code == 1


def test_models_lists_cards_and_licences():
    licences = {each["name"]: each["licence"] for each in lines(weakstil("models", "--json"))}
    assert (licences["m2c-stroma"], licences["retccl"]) == (
        "BSD-3-Clause",
        "GPL-3.0, non-commercial",
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_no_display_gets_a_sentence(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    assert "xvfb-run" in weakstil("view").stderr


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        (
            "cli.app, napari_weakstil.viewer.reader, napari_weakstil.viewer.sample_data",
            {"torch", "napari", "numpy"},
        ),
        ("viewer.widgets.panel", {"torch"}),
        ("study.api, napari_weakstil.results.files", {"napari", "qtpy", "timm"}),
    ],
)
def test_imports_stay_light(modules, unwanted):
    code = f"import sys, napari_weakstil.{modules}; print(*sys.modules)"
    assert not unwanted & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )


def test_a_missing_qt_binding_gets_a_sentence(monkeypatch):
    monkeypatch.setenv("DISPLAY", ":0")
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['PySide6', 'PyQt6', 'PyQt5', 'PySide2']));"
        "from napari_weakstil.cli.app import app; app(['view'])"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stderr.endswith("pip install PySide6-Essentials\n")


def test_a_name_that_the_console_cannot_show_still_gets_its_score(painted_slide, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    path = painted_slide.rename(painted_slide.with_name("試 é.tiff"))
    assert b": sTIL " in subprocess.check_output([*WEAKSTIL, "score", path, "--whole-tissue"])


@pytest.mark.parametrize(("width_px", "words"), [(400, "1 tile"), (900, "2 tiles")])
@pytest.mark.parametrize("command", ["score", "embed"])
def test_one_tile_is_not_tiles(painted_slide, tmp_path, command, width_px, words):
    (bed := tmp_path / "small.geojson").write_text(
        shapely.to_geojson(shapely.box(0, 0, width_px, 400))
    )
    assert re.search(rf" {words}\b", weakstil(command, painted_slide, "--bed", bed).stdout)
