"""Corrections on generated tissue, with and without marks."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from napari_weakstil import WHOLE_TISSUE, Claim, Correction, TumorBed, load_model, open_slide
from napari_weakstil.model.points import Nucleus
from napari_weakstil.results.examples import example_tiles
from napari_weakstil.scoring.dilution import diluted_percents, solid_share
from napari_weakstil.scoring.heatmap import heatmap
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.study.work import Work, WorkFile

LOWER_HALF, EVERYTHING = shapely.box(0, 512, 1536, 1024), shapely.box(-99, -99, 2000, 2000)
boxes = st.builds(
    lambda x, y, side: shapely.box(x, y, x + side, y + side),
    st.integers(-50, 1500), st.integers(-50, 1000), st.integers(5, 500),
)  # fmt: skip
corrections = st.builds(
    lambda box, claim, own: Correction(box, claim, own if claim is Claim.OWN_SCORE else None),
    boxes, st.sampled_from(Claim), st.integers(0, 100),
)  # fmt: skip


def scoring(slide, model):
    scorer = Scorer(open_slide(slide), model)
    return lambda *each: scorer.score(replace(WHOLE_TISSUE, corrections=each))


@pytest.mark.parametrize("name", ["m2c-stroma", "tests/releases/0.1.0/ours/model.safetensors"])
def test_each_claim_does_what_it_says(painted_slide, name):
    score = scoring(painted_slide, load_model(name))
    own = score()
    upper = own.tile_map.stil_percent(own.tile_map.tiles < 3)
    assert score(Correction(LOWER_HALF, Claim.TUMOR)).stil_percent == pytest.approx(upper, abs=0.3)
    assert score(Correction(EVERYTHING, Claim.NOT_LYMPHOCYTES)).stil_percent < 0.01
    assert score(Correction(EVERYTHING, Claim.OWN_SCORE, 37)).stil_percent == pytest.approx(37)
    stroma = score(Correction(EVERYTHING, Claim.TUMOR), Correction(EVERYTHING, Claim.STROMA))
    assert stroma.tile_map.weight.min() > 0.99
    assert stroma.uncorrected.stil_percent == own.stil_percent
    assert "The model alone gives" in stroma.notes()[0]


@settings(max_examples=25)
@given(st.lists(corrections, min_size=1, max_size=4))
def test_corrections_stay_in_place_and_the_marks_add_up_to_the_score(painted_slide, model, painted):
    corrected = scoring(painted_slide, model)(*painted)
    own, grid = corrected.uncorrected.tile_map, corrected.tile_map.grid
    area = shapely.union_all([each.area for each in painted])
    is_apart = ~shapely.intersects(grid.boxes(own.tiles), area)
    assert corrected.tile_map.tile_percent[is_apart] == pytest.approx(own.tile_percent[is_apart])
    assert corrected.tile_map.counted == pytest.approx(own.counted, abs=1e-5)
    (nuclei,) = corrected.marks.batches()
    counted = (nuclei.classes == Nucleus.LYMPHOCYTE) & nuclei.in_stroma
    assert (nuclei.weights.sum(), counted.sum()) == pytest.approx(corrected.findings.totals[2:4])
    file = WorkFile(corrected.slide)
    file.save(Work(corrected.bed))
    assert file.load().bed == corrected.bed


def test_a_sliver_neither_tops_the_gallery_nor_blazes(painted_slide, model):
    bed = TumorBed((shapely.box(0, 0, 1536, 560),))
    score = Scorer(open_slide(painted_slide), model).score(bed)
    assert score.tile_map.tile_percent[3:].max() > 2 * score.tile_map.tile_percent[:3].max()
    assert {each.tile for row in example_tiles(score, 4, 32).values() for each in row} == {0, 1, 2}
    assert np.nanmax(heatmap(score.tile_map)[8:]) < 0


def test_added_tumor_lowers_only_the_plain_mean(painted_slide, model):
    score = scoring(painted_slide, model)()
    tile_map = score.tile_map
    now = diluted_percents(tile_map, solid_share(tile_map))
    assert now == pytest.approx((score.tile_mean_percent, score.stil_percent))
    assert diluted_percents(tile_map, 0.75) == pytest.approx((now[0] / 4, now[1]))


def test_a_claim_may_be_given_by_its_word_and_by_nothing_else():
    assert Correction(shapely.box(0, 0, 1, 1), "tumor").claim is Claim.TUMOR
    with pytest.raises(ValueError, match="not a valid Claim"):
        Correction(shapely.box(0, 0, 1, 1), "necrosis")
