"""When there is no score, and that every interface says so alike.

The inspector was trained on this tissue, so these are guards and no measure of accuracy.
"""

import csv
import itertools
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_weakstil import WHOLE_TISSUE, Exclusion, TumorBed, load_model, open_slide, score_slide
from napari_weakstil.batch.outcomes import Pass
from napari_weakstil.errors import SlideError
from napari_weakstil.model.embedding import Flaw
from napari_weakstil.model.file import Model
from napari_weakstil.model.heads import Tilmil
from napari_weakstil.model.inspection import spread_flaws
from napari_weakstil.model.published import load_encoder
from napari_weakstil.model.rules import InspectionRule
from napari_weakstil.recipe.datasets import REGION_MPP
from napari_weakstil.recipe.examining import in_a_row
from napari_weakstil.recipe.perturbations import SPOILINGS
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.scoring.bed_features import bed_features
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.scoring.verdict import Verdict
from napari_weakstil.study.entries import find_entries
from napari_weakstil.study.work import Work, WorkFile
from tests.cli.running import lines, weakstil
from tests.releases.test_0_1_0 import RELEASE

BLUR, PEN = SPOILINGS["Blurred by 6 µm"], SPOILINGS["Under green pen"]


@pytest.fixture
def slide_of(tmp_path):
    numbers = itertools.count()
    return lambda pictures, mpp=0.5: write_slide(
        tmp_path / f"{next(numbers)}.tiff", np.asarray(in_a_row(pictures)), mpp, quality=95
    )


@pytest.fixture(scope="module")
def hot(inflamed):
    return [Image.fromarray(patch.pixels) for patch in inflamed[:8]]


@pytest.fixture(scope="module", params=["bundled", "0.1.0", "resnet"])
def any_model(request, model):
    if request.param == "resnet":
        return Model(model.card, load_encoder("imagenet-resnet18"), Tilmil(512))
    return model if request.param == "bundled" else load_model(RELEASE / "ours/model.safetensors")


@pytest.mark.parametrize(
    ("percent", "words"),
    [
        (5, "Low (≤ 20%)"),
        (20.04, "Borderline low (≤ 20%)"),
        (20.06, "Borderline high (> 20%)"),
        (28, "High (> 20%)"),
    ],
)
def test_high_is_strictly_above_the_cutoff_as_shown(percent, words):
    assert Verdict.of_score(percent, 20, error_points=8).words == words


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("blurred.tif", "out of focus"),
        ("pen-blue.tif", "under pen"),
        ("pen-green.tif", "under pen"),
    ],
)
def test_the_spoiled_cases_get_no_score_from_any_encoder(cases, any_model, name, cause):
    score = score_slide(cases / "quality" / name, WHOLE_TISSUE, model=any_model)
    assert (score.stil_percent, score.category()) == (None, "not assessable")
    assert cause in score.reason
    assert score.unassessable_percent == pytest.approx(50 if "pen" in name else 100, abs=8)


# Its pixels are too coarse for the ResNet.
@pytest.mark.parametrize("any_model", ["bundled", "0.1.0"], indirect=True)
def test_the_dim_case(cases, any_model):
    score = score_slide(cases / "quality/dim.jpg", WHOLE_TISSUE, mpp=REGION_MPP, model=any_model)
    assert "too dark" in score.reason


@pytest.mark.parametrize("name", SPOILINGS)
def test_spoiled_tissue_scores_as_clean_or_not_at_all(slide_of, hot, model, name):
    clean, spoiled = (
        score_slide(slide_of(pictures), WHOLE_TISSUE, model=model)
        for pictures in (hot[:4], [SPOILINGS[name](each) for each in hot[:4]])
    )
    if name in ("Blurred by 0.5 µm", "Blurred by 1 µm", "At 80% brightness") or not spoiled.reason:
        assert spoiled.stil_percent == pytest.approx(clean.stil_percent, abs=10)
    assert spoiled.tissue_area_mm2 == pytest.approx(clean.tissue_area_mm2, rel=0.15)


@pytest.mark.parametrize("spoil", [BLUR, PEN])
def test_a_small_spoiled_part_is_left_out_as_if_excluded(slide_of, hot, any_model, spoil):
    spoiled = score_slide(slide_of([spoil(hot[0]), *hot[1:]]), WHOLE_TISSUE, model=any_model)
    rest = score_slide(slide_of(hot[1:]), WHOLE_TISSUE, model=any_model)
    assert spoiled.stil_percent == pytest.approx(rest.stil_percent, abs=1)
    assert spoiled.unassessable_percent == pytest.approx(100 / 8, abs=2.5)
    assert any("is left out" in note for note in spoiled.notes())


def test_excluding_the_spoiled_part_brings_the_score_back(slide_of, hot, model):
    slide = open_slide(slide_of([PEN(hot[0]), hot[1]]))
    bed = TumorBed(whole_tissue=True, exclusions=(Exclusion(shapely.box(0, 0, 512, 512)),))
    scorer = Scorer(slide, model)
    score = scorer.score(bed)
    assert score.category() == "high"
    assert [effect.points for effect in scorer.exclusion_effects(score)] == [None]


@pytest.mark.parametrize("name", ["Blurred by 6 µm", "Faded to 10% of its dye", "Under black pen"])
def test_whole_tissue_does_not_skip_spoiled_tissue_far_from_the_rest(slide_of, hot, model, name):
    glass = [Image.new("RGB", (512, 512), "white")] * 3
    spoiled = [SPOILINGS[name](each.resize((512, 512))) for each in hot[1:6]]
    score = score_slide(slide_of([hot[0], *glass, *spoiled]), WHOLE_TISSUE, model=model)
    assert score.unassessable_percent > 78


def test_pen_on_glass_is_not_lost_tissue(slide_of, hot, model):
    inked = PEN(Image.new("RGB", (512, 512), (243, 242, 244)))
    assert score_slide(slide_of([*hot[:2], inked]), WHOLE_TISSUE, model=model).category() == "high"


def test_other_stains_get_no_score(data, slide_of, any_model):
    # PAS on glycogen has the colors of dark H&E, and is among the card's known failures.
    for folder in sorted(set(data.glob("atlas/stains/*")) - set(data.glob("atlas/stains/*_PAS"))):
        slide = slide_of([Image.open(path) for path in sorted(folder.iterdir())[:6]])
        score = score_slide(slide, WHOLE_TISSUE, model=any_model)
        assert score.reason.startswith("The stain is not H&E"), folder.name
        assert (score.tiles, score.unassessable_percent) == (0, 100)


@pytest.mark.parametrize(
    "pattern",
    [
        "breast-extra/tnbc/images/01_*",
        "atlas/tiles/breast-lobular-carcinoma/1*",
        "atlas/tiles/anthracosis/1*",
        "brca-m2c/images/TCGA-A8-A07*",
    ],
    ids=["saffron", "pale", "dark", "violet"],
)
def test_unusual_he_is_he(data, slide_of, model, pattern):
    slide = slide_of([Image.open(path) for path in sorted(data.glob(pattern))])
    score = score_slide(slide, WHOLE_TISSUE, model=model)
    assert score.reason is None
    assert score.unassessable_percent < 2


@pytest.mark.parametrize(
    ("mpp", "words", "has_score"),
    [(1, "2 times too large", True), (0.25, "2 times too small", True), (0.125, "4 times", False)],
)
def test_a_wrong_pixel_size_is_named(slide_of, patches, model, mpp, words, has_score):
    pictures = [Image.fromarray(patch.pixels) for patch in patches[::9]]
    score = score_slide(slide_of(pictures, mpp), WHOLE_TISSUE, model=model)
    assert sum(words in note and "near 0.5" in note for note in score.notes()) == 1
    assert (score.stil_percent is not None) == has_score


def test_no_provisional_score_comes_before_no_score(slide_of, hot, model, monkeypatch):
    monkeypatch.setattr("napari_weakstil.scoring.scorer._REPORT_EVERY_S", 0)
    slide, seen = slide_of([PEN(hot[0]), PEN(hot[1]), hot[2]] * 16), []
    assert score_slide(slide, WHOLE_TISSUE, model=model, on_progress=seen.append).reason
    assert len(seen[-1].tile_map) > 12
    assert not any(progress.estimate for progress in seen)


def test_training_sees_only_what_scoring_does(slide_of, hot, any_model):
    def features(pictures):
        slide, cpu = open_slide(slide_of(pictures)), torch.device("cpu")
        return bed_features(slide, WHOLE_TISSUE, any_model.encoder, cpu, lambda *_: None)

    spoiled, rest = features([BLUR(hot[0]), *hot[1:5]]), features(hot[1:5])
    assert spoiled.counted.sum() == pytest.approx(rest.counted.sum(), rel=0.01)
    with pytest.raises(SlideError, match=r"not assessable.*out of focus"):
        features([BLUR(hot[0]), hot[1]])


def test_every_interface_gives_the_same_reason(slide_of, hot, model, tmp_path):
    path = slide_of([PEN(hot[0]), hot[1]])
    score = score_slide(path, WHOLE_TISSUE, model=model)
    options = "--whole-tissue", "--out", tmp_path / "out", "--table", tmp_path / "t.csv", "--nuclei"
    result = weakstil("score", path, *options, "--json")
    (fields,) = lines(result)
    assert result.exit_code == 0
    for name in ("stil", "tile_mean", "without_edge_tiles", "detectil"):
        assert fields[f"{name}_percent"] is None
    assert fields["lymphocytes_per_mm2"] is None

    with (tmp_path / "t.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    WorkFile(score.slide).save(Work(WHOLE_TISSUE))
    ((outcome,),) = Pass(find_entries([path]), model, "cpu").slides()
    for each in (fields, row, outcome.row(20)):
        assert (each["category"], each["reason"]) == ("not assessable", score.reason)
        assert not each["stil_percent"]
    report = (tmp_path / "out/0.report.html").read_text(encoding="utf-8")
    for text in (report.replace("&#39;", "'"), weakstil("score", path, "--whole-tissue").stdout):
        assert "Not assessable" in text
        assert score.reason in text


def test_a_limit_is_the_models_own(slide_of, hot, model):
    path, spec = slide_of([PEN(hot[0]), hot[1]]), model.encoder.spec
    lenient = replace(spec, limits=replace(spec.limits, max_left_out_share=0.6))
    other = replace(model, encoder=replace(model.encoder, spec=lenient))
    assert score_slide(path, WHOLE_TISSUE, model=other).category() == "high"


@given(st.integers(0, 2**32 - 1), st.sampled_from([1, 2]), st.floats(0, 0.5))
def test_a_feature_vector_is_left_out_whole_or_is_mostly_clean(seed, parts, spoiled_share):
    random = np.random.default_rng(seed)
    tissue = random.random((3, 8, 8), "f4")
    flaws = np.uint8(Flaw.FOLDED) * (random.random((3, 8, 8)) < spoiled_share)
    spread = spread_flaws(flaws, tissue, parts, InspectionRule())

    def share(mask):
        lost, whole = (
            t.reshape(3, parts, -1, parts, 8 // parts).sum((2, 4)) for t in (tissue * mask, tissue)
        )
        return lost / whole

    before = share(flaws > 0)
    np.testing.assert_allclose(
        share(spread == Flaw.FOLDED), np.where(before > 0.2, 1, before), 1e-5
    )
