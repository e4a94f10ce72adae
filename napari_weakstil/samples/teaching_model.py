"""A model like the paper's, to show its edge-tile failure: one vector a tile, a plain head."""

from dataclasses import replace

import numpy as np
import torch
from PIL import Image
from scipy.stats import poisson

from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import Model
from napari_weakstil.model.heads import Tilmil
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
# Slower and longer than the paper's, with which so few bags give another head for every seed.
_SETTING, _EPOCHS = StepRule(learning_rate=1e-3, l2=1e-4), 200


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


def fit_teaching_model(bundled: Model, with_glass: bool = False) -> Model:
    """Average the bundled trunk over each tile, and fit TILMIL on generated tiles."""
    encoder = pooled_trunk(bundled.encoder)
    densities = np.geomspace(scenes.SPARSE_PER_MM2, scenes.DENSE_PER_MM2, _BAGS)
    scene = scenes.training_bags(densities, _TILES_PER_BAG)
    if with_glass:
        # The tiles of a bag are tissue down to a quarter, a half, three quarters and all the way.
        rows, columns = np.indices(scene.tissue.shape) / scenes.TILE_SCENE_PX
        tissue = rows % 1 < (columns // 1 + 1) / _TILES_PER_BAG
        scene = replace(scene, tissue=tissue, tumor=scene.tumor & tissue)
    picture = Image.fromarray(paint(scene, seed=9))
    embedding = embed_picture(encoder.embedder(torch.device("cpu")), picture, PAINT_MPP)
    tiles = torch.tensor(embedding.features).view(_BAGS, _TILES_PER_BAG, 1, -1)
    tissue = torch.tensor(embedding.tissue).view(_BAGS, _TILES_PER_BAG, 1, -1).mean(-1)
    bags = [
        Bag("", "", true_percent(bundled, density), features, counted)
        for density, features, counted in zip(densities, tiles, tissue, strict=True)
    ]
    blank = Tilmil(tiles.shape[-1])
    for parameter in blank.parameters():
        torch.nn.init.zeros_(parameter)
    protocol = Protocol(epochs=_EPOCHS, select_on="error", start=blank)
    (fit,) = fit_heads(bags, bags, [_SETTING], protocol)
    card = ModelCard(
        "teaching-tilmil-with-glass" if with_glass else "teaching-tilmil",
        "A plain TILMIL head fitted on generated tiles. Not for real slides.",
        bundled.card.licence,
    )
    return Model(card, encoder, fit.head)
