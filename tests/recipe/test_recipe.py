import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from napari_weakstil.model import marking
from napari_weakstil.model.embedding import Flaw
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import Model
from napari_weakstil.recipe import checks, crops
from napari_weakstil.recipe.datasets import DottedPatch
from napari_weakstil.recipe.examining import examine, formula_percent, in_a_row
from napari_weakstil.recipe.fit_encoder import Recipe, fit_encoder
from napari_weakstil.recipe.fit_inspector import fit_inspector
from napari_weakstil.recipe.folds import folds_of
from napari_weakstil.recipe.kinds import CODES
from napari_weakstil.recipe.perturbations import SPOILINGS
from napari_weakstil.recipe.pyknosis import pyknotic_pixels
from napari_weakstil.recipe.targets import Example, dotted_example, taught_example
from napari_weakstil.recipe.weak_labels import WeakPicture


def test_a_short_run_tells_hot_from_cold_on_unseen_patients(
    recipe_data, inflamed, solid_tumor, model
):
    hot, cold = inflamed[:8:2], solid_tumor[:8:2]
    seen = {p.patient for p in recipe_data.patches} - {p.patient for p in hot + cold}
    recipe = Recipe(steps=220, teaching_at=(0.7,))
    part = recipe_data.of(seen | {"BS5", "BS12"})
    weights = fit_encoder(part.patches, part.weak, recipe)
    held_out = Model(model.card, Encoder(recipe.encoder_spec, weights), model.head)
    hot_percent, cold_percent = (
        formula_percent(
            held_out, examine(held_out.encoder, in_a_row([Image.fromarray(p.pixels) for p in each]))
        )
        for each in (hot, cold)
    )
    assert hot_percent > 35
    assert cold_percent < 20
    counts = [checks.counted(held_out, patch) for patch in hot]
    assert sum(2 * c.matched for c in counts) > 0.5 * sum(c.marked + c.dotted for c in counts)


def test_a_short_run_of_the_inspector_finds_pen_on_unseen_slides(recipe_data, patches, model):
    inspector = fit_inspector(recipe_data.weak[::8], recipe_data.other_stains[::8], 200, seed=0)
    encoder = Encoder(model.encoder.spec, model.encoder.weights, inspector)
    clean = [Image.fromarray(patch.pixels) for patch in patches[:3]]
    left_out = examine(
        encoder, in_a_row([SPOILINGS["Under green pen"](clean[0]), *clean])
    ).findings.left_out
    is_inked = (left_out.flaws == Flaw.UNDER_PEN).mean((1, 2)) > 0.7
    assert left_out.tiles[is_inked].tolist() == [0]


def test_no_site_or_slide_trains_the_fold_that_tests_it(recipe_data):
    folds = folds_of(recipe_data)
    assert not folds[0].held_out.slides & folds[1].held_out.slides
    for fold in folds:
        sites = tuple({f"TCGA-{patch.site}" for patch in fold.held_out.patches})
        unseen = fold.held_out.slides | {patch.patient for patch in fold.published}
        assert not any(s in unseen or s.startswith(sites) for s in fold.training.slides)
    assert len(folds[-1].published) == 16


def test_a_lone_lymphocyte_in_a_nest_is_not_stromal(painted_picture):
    nest = [(y, x, 2) for y in range(100, 300, 24) for x in range(100, 300, 24)]
    patch = DottedPatch("", painted_picture[:480, :480].copy(), np.array([*nest, (208, 208, 1)]))
    ground = np.asarray(dotted_example(patch).ground)
    assert (ground[26, 26].tolist(), ground[55, 55].tolist()) == ([255, 0, 0], [0, 255, 0])


@pytest.mark.parametrize(
    ("kind", "nucleus", "ground"),
    [("unsure", 0, 1), ("tumor", 1, 0), ("neutrophils", 2, 2), ("blood", None, 2)],
)
def test_a_label_overrules_a_teacher_that_sees_lymphocytes(painted_picture, kind, nucleus, ground):
    maps = torch.full((marking.MAP_COUNT, 16, 16), -4.0)
    maps[0, 8, 8] = maps[marking.NUCLEI.start] = maps[marking.GROUNDS.start + 1] = 4
    picture = Image.fromarray(painted_picture[:128, :128])
    example = taught_example(WeakPicture("", "", picture, np.full((16, 16), CODES[kind])), maps)
    assert example.classes.argmax(1).tolist() == ([] if nucleus is None else [nucleus])
    assert np.asarray(example.ground)[8, 8].argmax() == ground
    assert (example.error > 0.1) == (kind != "unsure")


@given(st.integers(0, 2**32 - 1))
def test_a_crops_dot_lies_on_its_nucleus(seed):
    picture = Image.new("RGB", (300, 300), "white")
    ImageDraw.Draw(picture).rectangle((124, 164, 135, 175), "black")
    example = Example(picture, np.array([[65.0, 85.0]]), np.eye(3)[:1], Image.new("RGB", (38, 38)))
    pixels, targets = crops.sample_crops([example], np.random.default_rng(seed))

    def center_um(weights, step_um):
        return ((np.indices(weights.shape) + 0.5) * step_um * weights).sum((1, 2)) / weights.sum()

    dots = targets[0, 0].numpy()
    assert dots.sum() == pytest.approx(1)
    assert center_um(dots, crops.DOT_UM) == pytest.approx(
        center_um(1 - pixels[0, 0].numpy(), 1), abs=0.2
    )


@pytest.mark.parametrize("seed", range(3))
def test_pyknosis_darkens_tumor_nuclei_in_place_and_leaves_the_rest(seed):
    nest = np.array([(y, x, 2) for y in range(40, 160, 30) for x in range(40, 160, 30)])
    patch = DottedPatch("", np.random.default_rng(0).integers(170, 190, (250, 270, 3), "u1"), nest)
    pixels = pyknotic_pixels(patch, np.ones((32, 34), "f4"), np.random.default_rng(seed))
    assert pixels.shape == patch.pixels.shape
    at_dots, between = (pixels[nest[:, 0] + px, nest[:, 1] + px, 0].mean() for px in (0, 15))
    assert at_dots < 0.8 * between
    assert pixels[200:, 200:, 0].min() > 0.85 * between
