from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score

from napari_weakstil import WHOLE_TISSUE, score_slide
from napari_weakstil.model.file import Model
from napari_weakstil.samples.real_tissue import mosaic
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.training.bundled.cross_validation import folds_of
from napari_weakstil.training.bundled.datasets import REGION_MPP, DottedPatch, load_expert_regions
from napari_weakstil.training.bundled.fit_encoder import Recipe
from napari_weakstil.training.bundled.pyknosis import pyknotic_pixels
from napari_weakstil.training.bundled.targets import DENSITIES, TARGET_MPP, TUMOR, target_maps
from napari_weakstil.training.bundled.trained import trained_encoder


def test_a_short_run_of_the_recipe_tells_hot_from_cold_on_unseen_patients(
    patches, inflamed, solid_tumor, model, tmp_path
):
    checked = inflamed[:8:2] + solid_tumor[:8:2]
    unseen = {patch.patient for patch in checked}
    training = [patch for patch in patches if patch.patient not in unseen]
    encoder = trained_encoder(training, Recipe(steps=160), torch.device("cpu"))
    slide = write_slide(tmp_path / "a.tiff", mosaic([patch.pixels for patch in checked], 4), 0.5)
    held_out = Model(model.card, encoder, model.head)
    hot, cold = score_slide(slide, WHOLE_TISSUE, model=held_out).tile_map.tile_percent.reshape(2, 4)
    assert hot.min() > 35
    assert cold.max() < 20


def test_the_bundled_model_ranks_another_hospitals_regions(data, model):
    regions = load_expert_regions(data / "htt")
    scores = [score_slide(r.path, WHOLE_TISSUE, mpp=REGION_MPP, model=model) for r in regions]
    experts = np.array([region.stil_percent for region in regions])
    percents = [score.stil_percent for score in scores]
    assert roc_auc_score(experts > 20, percents) > 0.95
    # These regions set the scale, so this guards the path from file to score and no more.
    assert np.abs(percents - experts).mean() < 10


def test_the_card_in_the_docs_is_the_one_in_the_model(model):
    page = Path(__file__).parents[2] / "docs/model-card.md"
    assert page.read_text(encoding="utf-8").startswith(model.card.text)
    assert f"| {model.card.error_points:.1f} (" in model.card.text


def test_each_patient_is_held_out_once_a_scheme(patches):
    for scheme in ("site", "patient"):
        held_out = [
            p for fold in folds_of(patches) if fold.scheme == scheme for p in fold.held_out_patients
        ]
        assert sorted(held_out) == sorted({patch.patient for patch in patches})


def test_targets_keep_counts_and_a_lone_lymphocyte_in_a_nest_is_not_stromal(painted_picture):
    nest = [(y, x, 2) for y in range(100, 300, 24) for x in range(100, 300, 24)]
    maps = target_maps(
        DottedPatch("", painted_picture[:480, :480].copy(), np.array([*nest, (208, 208, 1)]))
    )
    assert maps[DENSITIES].sum((1, 2)) * TARGET_MPP**2 == pytest.approx([1, len(nest), 0], rel=1e-4)
    assert (maps[TUMOR][0, 52, 52], maps[TUMOR][0, 110, 110]) == (1, 0)


@pytest.mark.parametrize("seed", range(3))
def test_pyknosis_darkens_tumor_nuclei_in_place_and_leaves_the_rest(seed):
    nest = np.array([(y, x, 2) for y in range(40, 160, 30) for x in range(40, 160, 30)])
    patch = DottedPatch("", np.random.default_rng(0).integers(170, 190, (250, 270, 3), "u1"), nest)
    pixels = pyknotic_pixels(patch, np.ones((63, 68), "f4"), np.random.default_rng(seed))
    assert pixels.shape == patch.pixels.shape
    at_dots, between = (pixels[nest[:, 0] + px, nest[:, 1] + px, 0].mean() for px in (0, 15))
    assert at_dots < 0.8 * between
    assert pixels[200:, 200:, 0].min() > 0.85 * between
