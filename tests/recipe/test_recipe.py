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
from napari_weakstil.recipe.kinds import CODES, KINDS
from napari_weakstil.recipe.optimizer import Optimizer
from napari_weakstil.recipe.perturbations import SPOILINGS
from napari_weakstil.recipe.targets import (
    Example,
    anchored,
    dotted_example,
    drawing_odds,
    taught_example,
)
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


@given(st.integers(0, 2**32 - 1))
def test_a_later_teacher_decides_on_tumor_and_the_first_on_lymphocytes(seed):
    generator = torch.Generator().manual_seed(seed)
    later, first = 3 * torch.randn(2, marking.MAP_COUNT, 4, 4, generator=generator)
    lymphocyte, tumor, other = anchored(later, first)[marking.NUCLEI].softmax(0)
    first_lymphocyte, _, first_other = first[marking.NUCLEI].softmax(0)
    assert torch.allclose(tumor, later[marking.NUCLEI].softmax(0)[1], atol=1e-5)
    assert torch.allclose(lymphocyte / other, first_lymphocyte / first_other, rtol=1e-3)


def test_a_rare_kind_keeps_its_share_of_crops_and_hard_pictures_get_more():
    kinds, errors = ["neutrophils"] + ["tumor"] * 9, [0] * 9 + [0.5]
    picture = Image.new("RGB", (512, 512))
    weak = [WeakPicture("", "a", picture, np.full((64, 64), CODES[kind])) for kind in kinds]
    taught = [Example(picture, np.empty((0, 2)), np.empty((0, 3)), picture, e) for e in errors]
    odds = drawing_odds(weak, taught)
    assert [odds[0], odds[1:].sum()] == pytest.approx([KINDS[kind].share for kind in kinds[:2]])
    assert odds[-1] > 3 * odds[1]


@pytest.mark.parametrize("channels", [(16, 48), (48, 16)])
def test_a_step_is_that_of_torchs_muon(channels):
    torch.manual_seed(0)
    network = torch.nn.Conv2d(*channels, 1).to(memory_format=torch.channels_last)
    start = network.weight.detach().flatten(1).clone()
    matrix = torch.nn.Parameter(start.clone())
    ours = Optimizer(network, 0.01, steps=40)
    theirs = torch.optim.Muon([matrix], weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
    for rate in (0.01 / 25, 0.01):
        theirs.param_groups[0]["lr"], matrix.grad = rate, torch.randn_like(matrix)
        theirs.step()
        ours.descend((network.weight.flatten(1) * matrix.grad).sum())
    assert (network.weight.flatten(1) - matrix).norm() < 0.05 * (matrix - start).norm()
