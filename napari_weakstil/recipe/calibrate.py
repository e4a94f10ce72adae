"""Put the bundled encoder's lymphocyte share on pathologists' scale, with one fitted number."""

from collections import Counter
from collections.abc import Sequence

import torch
from scipy.optimize import minimize_scalar

from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import Model
from napari_weakstil.model.heads import StromaTilmil
from napari_weakstil.model.spec import DEFAULT_MODEL, ModelCard
from napari_weakstil.model.square_features import SquareFeature
from napari_weakstil.recipe.datasets import ExpertRegion
from napari_weakstil.recipe.examining import formula_percent
from napari_weakstil.scoring.square_table import BedTiles

# Fixed, because eight slides cannot pin it down.
LYMPHOCYTE_SLOPE = 2.0
# A lymphocyte on a speck of stroma inside tumor is often a tumor cell, or is not stromal.
STROMA_SLOPE = 1.5

Examined = tuple[ExpertRegion, BedTiles]


def ratio_model(encoder: Encoder, intercept: float) -> Model:
    head = StromaTilmil(len(SquareFeature)).requires_grad_(False)
    slopes = torch.zeros(1, len(SquareFeature))
    slopes[0, SquareFeature.LOG_STROMAL_LYMPHOCYTE_SHARE] = LYMPHOCYTE_SLOPE
    slopes[0, SquareFeature.LOG_STROMA_SHARE] = STROMA_SLOPE
    head.score.load_state_dict({"weight": slopes, "bias": torch.tensor([intercept])})
    return Model(ModelCard(DEFAULT_MODEL, "", ""), encoder, head)


def calibrate(encoder: Encoder, examined: Sequence[Examined], without_slide: str = "") -> Model:
    """Least squares, in which each slide counts the same: its regions share their errors."""
    used = [(r, found) for r, found in examined if r.is_evaluable and r.slide != without_slide]
    regions_of = Counter(region.slide for region, _ in used)

    def loss(intercept: float) -> float:
        model = ratio_model(encoder, intercept)
        return sum(
            (formula_percent(model, found) - region.stil_percent) ** 2 / regions_of[region.slide]
            for region, found in used
        )

    return ratio_model(encoder, minimize_scalar(loss, bounds=(0, 10)).x)
