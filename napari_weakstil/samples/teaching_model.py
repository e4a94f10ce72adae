"""A model like the paper's, to show its edge-tile failure: one vector a tile, a plain head."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from PIL import Image
from scipy.stats import poisson

from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import Model
from napari_weakstil.model.pictures import embed_picture
from napari_weakstil.model.spec import ModelCard
from napari_weakstil.model.square_features import SQUARE_AREA_UM2, Tally, square_features
from napari_weakstil.samples import scenes
from napari_weakstil.samples.painter import PAINT_MPP, paint
from napari_weakstil.scoring.scorer import apply_head
from napari_weakstil.training.bags import Bag
from napari_weakstil.training.fit_head import Protocol, StepRule, fit_heads

_BAGS, _TILES_PER_BAG = 16, 4
_MAX_LYMPHOCYTES_A_SQUARE = 32
_STEP_RULE, _SEEDS = StepRule(learning_rate=1e-3, l2=1e-4), 24


def true_percent(model: Model, lymphocytes_per_mm2: float) -> float:
    """What the bundled head gives pure stroma if lymphocytes lie at random and all are marked."""
    counts = np.arange(_MAX_LYMPHOCYTES_A_SQUARE)
    tallies = np.ones((len(counts), len(Tally)), np.float32)
    tallies[:, Tally.SCORED_LYMPHOCYTES] = counts
    scores, _ = apply_head(model, square_features(tallies, model.encoder.spec.counting)).T
    return float(100 * scores @ poisson.pmf(counts, lymphocytes_per_mm2 * SQUARE_AREA_UM2 / 1e6))


def pooled_trunk(encoder: Encoder) -> Encoder:
    """The paper's kind of encoder: the trunk's last stage, averaged over each tile."""
    trunk = {name: value for name, value in encoder.weights.items() if name.startswith("trunk.")}
    spec = replace(encoder.spec, name="m2c-pooled", kind="pooled")
    return Encoder(spec, trunk, encoder.inspector)


def fit_teaching_model(bundled: Model) -> Model:
    """Average the bundled trunk over each tile, and fit TILMIL on generated tiles with no glass.

    All seeds fit those alike, and guess at glass as their first weights happen to. The lesson
    takes the one that guesses highest.
    """
    encoder = pooled_trunk(bundled.encoder)
    densities = np.geomspace(scenes.SPARSE_PER_MM2, scenes.DENSE_PER_MM2, _BAGS)
    scene = scenes.training_bags(densities, _TILES_PER_BAG)
    embed = partial(embed_picture, encoder.embedder(torch.device("cpu")), mpp=PAINT_MPP)
    embedding = embed(Image.fromarray(paint(scene, seed=9)))
    tiles = torch.tensor(embedding.features).view(_BAGS, _TILES_PER_BAG, 1, -1)
    tissue = torch.tensor(embedding.tissue).view(_BAGS, _TILES_PER_BAG, 1, -1).mean(-1)
    bags = [
        Bag("", "", true_percent(bundled, density), features, counted)
        for density, features, counted in zip(densities, tiles, tissue, strict=True)
    ]
    cores = embed(Image.fromarray(paint(scenes.needle_cores(), seed=0)))
    with_glass = torch.tensor(cores.features[cores.tissue.any((1, 2))])
    protocols = (Protocol(select_on="error", seed=seed) for seed in range(_SEEDS))
    heads = [fit_heads(bags, bags, [_STEP_RULE], each)[0].head for each in protocols]
    head = max(heads, key=lambda each: each(with_glass)[0].mean().item())
    card = ModelCard(
        "teaching-tilmil",
        "A plain TILMIL head fitted on generated tiles. Not for real slides.",
        bundled.card.licence,
    )
    return Model(card, encoder, head)
