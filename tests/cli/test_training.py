import csv
import json
import shutil
import signal
import subprocess
import sys

import h5py
import numpy as np
import pytest
import shapely

from napari_weakstil import WHOLE_TISSUE, find_case, load_model, open_slide, read_bed, score_slide
from napari_weakstil.model.devices import choose_device
from napari_weakstil.samples.real_tissue import mosaic
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.training.gathering import case_bag
from napari_weakstil.training.tables.labels import Label
from tests.cli.running import lines, weakstil
from tests.releases.test_0_1_0 import RELEASE
from tests.training.planted import planted_bags

LAYOUTS = [
    ("features", "coords", "f4"),
    ("feats", "coords", "f2"),
    ("features", "coordinates", "f8"),
]


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.fixture
def features(tmp_path):
    """As CLAM and TRIDENT, STAMP and ECTIL write them."""
    table = ["slide,patient,stil"]
    for number, bag in enumerate(planted_bags(60, 20, 16)):
        dataset, coordinates, dtype = LAYOUTS[number % 3]
        folder = tmp_path / "features" / (f"{bag.slide}.svs" if number % 3 == 2 else "")
        folder.mkdir(parents=True, exist_ok=True)
        with h5py.File(folder / f"{bag.slide}.h5", "w") as file:
            file[dataset], file[coordinates] = (
                bag.features[:, 0].numpy().astype(dtype),
                np.zeros((20, 2)),
            )
        table.append(f"{bag.slide}.svs,={bag.patient}<b>,{bag.stil_percent}")
    (tmp_path / "labels.csv").write_text("\n".join([*table, "<script>,x,5"]))
    return (
        "train",
        tmp_path / "labels.csv",
        "--features",
        tmp_path / "features",
        "--json",
        "--epochs",
        12,
    )


def test_training_on_feature_files_repeats_and_evaluate_agrees(features, painted_slide, tmp_path):
    (tmp_path / "features/s0.h5").write_bytes(b"cut short")
    (result,), (again,) = (lines(weakstil(*features, "--out", tmp_path / n / "run")) for n in "ab")
    assert result | {"model": ""} == again | {"model": ""}
    assert (result["n"], len(result["folds"]), len(result["left_out"])) == (59, 5, 2)
    assert result["pearson_r"] > 0.9
    out = tmp_path / "a/run"
    rows = rows_of(out / "predictions.csv")
    assert len({(row["patient"], row["fold"]) for row in rows}) == 30
    assert rows[0]["patient"].startswith("'=")
    assert "<script>" not in (out / "training.html").read_text("utf-8")

    columns = "--predicted", "predicted_percent", "--reference", "reference_percent"
    (measured,) = lines(weakstil("evaluate", out / "predictions.csv", *columns, "--json"))
    assert measured["folds"]["3"]["r2"] == pytest.approx(result["folds"]["3"]["r2"], abs=1e-4)
    refused = weakstil("score", painted_slide, "--whole-tissue", "--model", result["model"])
    assert (refused.exit_code, "--encoder" in refused.stderr) == (1, True)
    mismatched = weakstil(*features, "--out", out, "--encoder", "m2c-stroma")
    assert "gives 6 features, but the files have 16" in mismatched.stderr


def test_the_grid_reports_48_settings_for_each_fold(features, tmp_path):
    (result,) = lines(weakstil(*features, "--out", tmp_path, "--grid"))
    assert len(json.loads((tmp_path / "training.json").read_text())["validation"]) == 5 * 48
    assert "L2 5e-05" in (tmp_path / "training.html").read_text("utf-8")
    assert result["pearson_r"] > 0.9


@pytest.mark.parametrize("encoder", ["m2c-stroma", "resnet18.a1_in1k"])
def test_a_model_trained_on_slides_scores_them_as_it_was_trained_to(
    inflamed, patches, tmp_path, encoder
):
    table = ["slide;stil"]
    # Cold stroma, since solid tumor is not assessable.
    cold = sorted(patches, key=lambda patch: len(patch.dots))[:5]
    for number, patch in enumerate(inflamed[:5] + cold):
        write_slide(tmp_path / f"slides/é {number}.tiff", mosaic([patch.pixels], 1), 0.5)
        bed = shapely.to_geojson(shapely.Point(800, 760).buffer(250))
        (tmp_path / f"slides/é {number}.geojson").write_text(bed)
        table.append(f"é {number};{50 if number < 5 else 2}")
    for suffix in ("tiff", "geojson"):
        shutil.copy(tmp_path / f"slides/é 0.{suffix}", tmp_path / f"slides/é twin.{suffix}")
    (tmp_path / "labels.csv").write_text("\n".join([*table, "é twin;50"]), "utf-8")
    (result,) = lines(
        weakstil("train", tmp_path / "labels.csv", "--slides", tmp_path / "slides", "--out",
                 tmp_path / "ours", "--encoder", encoder, "--json")
    )  # fmt: skip
    assert result["left_out"] == ["é twin.tiff is a copy of é 0.tiff, which is used."]
    model, slide = load_model(result["model"]), open_slide(tmp_path / "slides/é 1.tiff")
    assert (model.card.name, model.card.error_points) == ("ours", round(result["mean_error"], 1))
    bed = read_bed(tmp_path / "slides/é 1.geojson", slide)
    score = score_slide(slide, bed, model=model)
    bag = case_bag(
        Label(slide.path, "", 0), find_case(slide), model.encoder, choose_device(), print
    )
    assert bag.predicted_percent(model.head) == pytest.approx(score.stil_percent, abs=1e-3)
    assert bag.detectil_percent == pytest.approx(score.detectil_percent, abs=1e-3)
    assert "each slide was taken as its own patient" in result["notes"][-1]
    assert "only 10 patients" in score_slide(slide, WHOLE_TISSUE, model=model).notes()[0]


def test_evaluate_reproduces_ectils_published_fold(data, tmp_path):
    table = data / "tcga-stil/ectil_fold_0_predictions.csv"
    (result,) = lines(
        weakstil("evaluate", table, "--predicted", "preds", "--reference", "targets", "--json",
                 "--out", tmp_path)
    )  # fmt: skip
    figures = [round(result[key], 3) for key in ("n", "pearson_r", "r2", "auc")]
    assert figures == [68, 0.754, 0.499, 0.865]
    assert {path.suffix for path in tmp_path.glob("evaluation.*")} == {".html", ".json", ".png"}


def test_evaluate_compares_methods_on_their_own_scales_and_lists_bad_rows(tmp_path):
    rows = [f"{y};{y / 100};{y / 2 + 1.5}".replace(".", ",") for y in (5, 10, 20, 40, 80)]
    (tmp_path / "t.csv").write_text("\n".join(["Truth;A;B", *rows, "n/a;0,1;3", "Mean;0,3;9"]))
    columns = "--predicted", "a", "--predicted", "b", "--reference", "truth"
    first, second = lines(weakstil("evaluate", tmp_path / "t.csv", *columns, "--json"))
    assert (first["r2"], second["calibration_slope"]) == pytest.approx((1, 2))
    assert [each[-7:] for each in first["left_out"]] == [" truth.", "others."]
    missing = weakstil("evaluate", tmp_path / "t.csv", *columns, "--predicted", "c")
    assert "lacks a column 'c'. Its columns are: Truth, A, B." in missing.stderr


def test_copies_with_different_scores_are_both_left_out(features, tmp_path):
    (tmp_path / "features/patches").mkdir()
    for name in ("s1.h5", "patches/s3.h5"):
        shutil.copy(tmp_path / "features/s0.h5", tmp_path / "features" / name)
    (result,) = lines(weakstil(*features, "--out", tmp_path / "out"))
    assert (result["n"], result["left_out"][-1][:23]) == (58, "s0.h5, s1.h5 are copies")


def test_evaluate_counts_no_slide_twice_and_notes_impossible_predictions(tmp_path):
    command = "evaluate", tmp_path / "t.csv", "--predicted", "a", "--reference", "b"
    (tmp_path / "t.csv").write_text("slide,a,b\ns1,999,10\ns2,30,40\n")
    assert "1 predictions of a are outside" in weakstil(*command).stderr
    (tmp_path / "t.csv").write_text("slide,a,b\ns1,9,10\ns2,30,40\ns1,9,15\n")
    assert "differing rows for slide s1" in weakstil(*command).stderr


def test_a_run_that_fails_late_leaves_the_last_run_whole(features, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    weakstil(*features, "--out", tmp_path / "out")
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    monkeypatch.setattr("napari_weakstil.training.report.write_page", full)
    assert weakstil(*features, "--out", tmp_path / "out", "--seed", 1).exit_code == 1
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_ctrl_c_ends_training_and_writes_nothing(features, tmp_path):
    announced = (
        "from napari_weakstil.training import fit_head as f; sample = f._sample\n"
        "f._sample = lambda *a: print(flush=True) or sample(*a)\n"
        "from napari_weakstil.cli.app import main; main()"
    )
    arguments = map(str, [*features, "--epochs", 10**6, "--out", tmp_path / "run"])
    with subprocess.Popen(
        [sys.executable, "-c", announced, *arguments],
        stdout=subprocess.PIPE,
        # A shell starts background jobs with the signal ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert (process.returncode, (tmp_path / "run").exists()) == (130, False)


def test_a_study_is_trained_on_its_own_encoder(painted_picture, tmp_path):
    for number in range(10):
        picture = np.roll(painted_picture, 100 * number, 0)[:512, :512]
        write_slide(tmp_path / f"study/{number}.tiff", picture, 0.5)
    labels = tmp_path / "labels.csv"
    labels.write_text("\n".join(["slide,stil", *(f"{n},{5 * n}" for n in range(10))]))
    theirs = RELEASE / "pooled.safetensors"
    weakstil("study", "new", tmp_path / "study", "--reader", "A", "--model", theirs)
    (result,) = lines(
        weakstil("train", labels, "--slides", tmp_path / "study", "--whole-tissue", "--epochs", 1,
                 "--out", tmp_path / "ours", "--json")
    )  # fmt: skip
    assert load_model(result["model"]).encoder.sha256 == load_model(theirs).encoder.sha256
