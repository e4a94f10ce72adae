"""What users stored with 0.1.0 opens whole. `make.py` wrote these files with that release."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from napari_weakstil import WHOLE_TISSUE, TumorBed, load_model, open_slide, read_bed, score_slide
from napari_weakstil.model.file import save_model
from napari_weakstil.study.reading import Reading, Status
from napari_weakstil.study.work import WorkFile
from tests.cli.running import lines, weakstil

RELEASE = Path(__file__).with_name("0.1.0")
SCORES = json.loads((RELEASE / "scores.json").read_text())


@pytest.fixture
def kept(tmp_path, monkeypatch):
    folder = shutil.copytree(RELEASE, tmp_path / "kept")
    monkeypatch.setenv("WEAKSTIL_WORK", str(folder / "work"))
    return folder


def test_saved_work(kept):
    slide = open_slide(kept / "a.tiff")
    work = WorkFile(slide).load()
    assert work.reading == Reading(Status.DONE, "Dense below; café", 35, 30, model_seen=True)
    assert (work.given_mpp, work.imported_bed) == (0.5, work.bed.sha256)
    assert [each.name for each in work.bed.exclusions] == ["DCIS"]
    for name in ("a.geojson", "results/a.scored.geojson"):
        assert read_bed(kept / name, slide).area.equals(work.bed.area)


@pytest.mark.parametrize("name", SCORES)
def test_a_model_gives_its_score_also_once_saved_again(kept, name):
    slide = open_slide(kept / "a.tiff")
    bed = WorkFile(slide).load().bed
    beds = {"whole": WHOLE_TISSUE, "region": TumorBed(bed.regions), "saved": bed}
    old = load_model(kept / name)
    save_model(old, kept / "again.safetensors")
    again = load_model(kept / "again.safetensors")
    scores = {key: score_slide(slide, each, model=again).stil_percent for key, each in beds.items()}
    assert again.sha256 == old.sha256
    assert scores == pytest.approx(SCORES[name], abs=0.5)


def test_a_results_table_keeps_its_rows_and_gains_the_new_columns(kept, painted_slide):
    def rows():
        with (kept / "results/scores.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    (old,) = rows()
    weakstil("score", painted_slide, "--whole-tissue", "--out", kept / "results")
    first, second = rows()
    assert {name: first[name] for name in old} == old
    assert (first["verdict"], second["slide"]) == ("", "painted.tiff")
    assert second["verdict"]


def test_results_are_replaced_under_their_name_with_all_their_fields(kept):
    summary = kept / "results/a.score.json"
    old = json.loads(summary.read_text())
    weakstil("score", kept / "a.tiff", "--bed", kept / "a.geojson", "--out", kept / "results")
    new = json.loads(summary.read_text())
    assert (old["format_version"], new["format_version"]) == (1, 2)
    assert old.keys() <= new.keys()
    assert new["bed_area_mm2"] == pytest.approx(old["bed_area_mm2"])


def test_a_training_runs_predictions_give_its_figures(kept):
    (report,) = json.loads((kept / "ours/training.json").read_text())["methods"][:1]
    columns = "--predicted", "predicted_percent", "--reference", "reference_percent"
    (again,) = lines(weakstil("evaluate", kept / "ours/predictions.csv", *columns, "--json"))
    assert again["pearson_r"] == pytest.approx(report["pearson_r"], abs=1e-3)
