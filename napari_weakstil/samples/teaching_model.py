"""A model like the paper's, to show its edge-tile failure: one vector a tile, a plain head."""

import numpy as np
import torch
from PIL import Image

from napari_weakstil.model.cell_features import CellFeature
from napari_weakstil.model.file import Model
from napari_weakstil.model.heads import Tilmil
from napari_weakstil.model.spec import LYMPHOCYTE_AREA_UM2, ModelCard
from napari_weakstil.samples import scenes
from napari_weakstil.samples.painter import PAINT_MPP, paint
from napari_weakstil.training.bags import Bag
from napari_weakstil.training.bundled.pictures import embed_picture
from napari_weakstil.training.bundled.trained import pooled_trunk
from napari_weakstil.training.fit_head import Protocol, Setting, fit_heads

_BAGS, _TILES_PER_BAG = 16, 4
# Slower and longer than the paper's, with which so few bags give another head for every seed.
_SETTING, _EPOCHS = Setting(learning_rate=1e-3, l2=1e-4), 200


def true_percent(model: Model, lymphocytes_per_mm2: float) -> float:
    """What the bundled head gives pure stroma if its lymphocytes are counted without error."""
    features = torch.zeros(len(CellFeature))
    share = lymphocytes_per_mm2 * LYMPHOCYTE_AREA_UM2 / 1e6
    features[CellFeature.LOG_STROMAL_LYMPHOCYTE_SHARE] = np.log(share)
    with torch.inference_mode():
        return float(100 * model.head(features)[0])


def fit_teaching_model(bundled: Model) -> Model:
    """Average the bundled trunk over each tile, and fit TILMIL on tiles without any glass."""
    encoder = pooled_trunk(bundled.encoder)
    densities = np.geomspace(scenes.SPARSE_PER_MM2, scenes.DENSE_PER_MM2, _BAGS)
    picture = Image.fromarray(paint(scenes.training_bags(densities, _TILES_PER_BAG), seed=9))
    features = embed_picture(encoder.embedder(torch.device("cpu")), picture, PAINT_MPP).features
    tiles = torch.tensor(features).view(_BAGS, _TILES_PER_BAG, -1)
    bags = [
        Bag.of_tiles("", "", true_percent(bundled, density), features)
        for density, features in zip(densities, tiles, strict=True)
    ]
    blank = Tilmil(tiles.shape[-1])
    for parameter in blank.parameters():
        torch.nn.init.zeros_(parameter)
    protocol = Protocol(epochs=_EPOCHS, select_on="error", start=blank)
    (fit,) = fit_heads(bags, bags, [_SETTING], protocol)
    card = ModelCard(
        "teaching-tilmil",
        "A plain TILMIL head fitted on generated tiles without glass. Not for real slides.",
        bundled.card.licence,
    )
    return Model(card, encoder, fit.head)
