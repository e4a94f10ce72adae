"""Guards on the shipped model. Its card has the figures on tissue that it has not seen."""

import numpy as np
import pytest
import shapely
from sklearn.metrics import roc_auc_score

from napari_weakstil import WHOLE_TISSUE, TumorBed, score_slide
from napari_weakstil.recipe.__main__ import CARD_PAGE
from napari_weakstil.recipe.datasets import REGION_MPP, load_expert_regions
from napari_weakstil.recipe.examining import examine, formula_percent, in_a_row
from napari_weakstil.scoring.suggestion import suggest_regions
from tests.releases.test_0_1_0 import RELEASE


def test_the_score_of_a_fixed_picture_is_pinned(model):
    """Whoever moves this moves users' scores: say so in the changelog."""
    score = score_slide(RELEASE / "a.tiff", WHOLE_TISSUE, model=model)
    assert score.stil_percent == pytest.approx(29.8, abs=0.5)


def test_it_ranks_another_hospitals_regions(data, model):
    regions = [each for each in load_expert_regions(data / "htt") if each.is_evaluable]
    scores = [score_slide(r.path, WHOLE_TISSUE, mpp=REGION_MPP, model=model) for r in regions]
    experts = np.array([region.stil_percent for region in regions])
    percents = [score.stil_percent for score in scores]
    assert roc_auc_score(experts > 20, percents) > 0.95
    # These regions set the scale, so this guards the path from file to score and no more.
    assert np.abs(percents - experts).mean() < 10
    assert np.mean([score.unassessable_percent for score in scores]) < 2
    assert not any("pixel size" in note for score in scores for note in score.notes())


@pytest.mark.parametrize(
    ("slide", "kind", "lowest", "highest"),
    [
        ("BS12", "tumor", 0, 10),
        ("pituitary-adenoma", "tumor", 0, 10),
        ("hacettepe-com-case-14", "cold", 0, 10),
        ("breast-lobular-carcinoma", "loose", 0, 5),
        ("BS12", "blood", 0, 10),
        ("acute-appendicitis", "neutrophils", 0, 10),
        ("anthracosis", "lymphoid", 80, 100),
        ("hodgkin", "lymphoid", 80, 100),
    ],
)
def test_mimics_are_cold_or_no_stroma_and_sheets_are_hot(
    recipe_data, model, slide, kind, lowest, highest
):
    tiles = [w.picture for w in recipe_data.weak if (w.slide, w.whole_kind) == (slide, kind)]
    found = examine(model.encoder, in_a_row(tiles[:12]))
    has_no_stroma = found.findings.stroma_share < model.encoder.spec.limits.min_stroma_share
    assert lowest <= (0 if has_no_stroma else formula_percent(model, found)) <= highest


def test_the_lobular_slide_is_cold_and_its_loose_tumor_cells_are_suggested(
    data, recipe_data, model
):
    score = score_slide(data / "atlas/breast-lobular.svs", WHOLE_TISSUE, model=model)
    assert score.stil_percent < 3
    assert score.unassessable_percent < 2
    assert score.notes() == []
    suggested = TumorBed(suggest_regions(score)).area
    foci = [w for w in recipe_data.weak if "@" in w.name and w.whole_kind == "loose"]
    corners = np.array([each.name.partition("@")[2].split("_") for each in foci], int)
    assert shapely.intersects(suggested, shapely.box(*corners.T, *(corners + 512).T)).mean() > 0.95
    assert score.tile_map.grid.area_mm2(suggested.area) < score.tissue_area_mm2 / 4


def test_the_card_in_the_docs_is_the_one_in_the_model(data, model):
    assert CARD_PAGE.read_text(encoding="utf-8").startswith(model.card.text)
    assert f"| {model.card.error_points:.1f} (" in model.card.text
    assert all(r.path.stem in model.card.text for r in load_expert_regions(data / "htt"))
