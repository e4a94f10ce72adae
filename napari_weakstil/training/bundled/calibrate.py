"""Put the bundled encoder's lymphocyte share on pathologists' scale, with one fitted number."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from napari_weakstil.model.cell_features import CellFeature
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.heads import Head, StromaTilmil
from napari_weakstil.training.bundled.datasets import ExpertRegion

# Fixed, because eight slides cannot pin them down: fitted freely, the curve becomes a step.
LYMPHOCYTE_SLOPE = 2.0
# Lymphocyte-like nuclei in a cell that is partly tumor are often tumor cells.
STROMA_SLOPE = 1.5


def ratio_head(intercept: float) -> StromaTilmil:
    head = StromaTilmil(len(CellFeature)).requires_grad_(False)
    slopes = torch.zeros(1, len(CellFeature))
    slopes[0, CellFeature.LOG_STROMAL_LYMPHOCYTE_SHARE] = LYMPHOCYTE_SLOPE
    slopes[0, CellFeature.LOG_STROMA_SHARE] = STROMA_SLOPE
    head.score.load_state_dict({"weight": slopes, "bias": torch.tensor([intercept])})
    return head


def whole_picture_percent(head: Head, embedding: Embedding) -> float:
    with torch.inference_mode():
        scores, weights = (each.numpy() for each in head(torch.from_numpy(embedding.features)))
    return float(100 * np.average(scores, weights=weights * embedding.tissue))


def calibrate(regions: Sequence[ExpertRegion], embeddings: Sequence[Embedding]) -> StromaTilmil:
    """Least squares, in which each slide counts the same: its regions share their errors."""
    regions_of = Counter(region.slide for region in regions)

    def loss(intercept: float) -> float:
        head = ratio_head(intercept)
        return sum(
            (whole_picture_percent(head, embedding) - region.stil_percent) ** 2
            / regions_of[region.slide]
            for region, embedding in zip(regions, embeddings, strict=True)
        )

    return ratio_head(minimize_scalar(loss, bounds=(0, 10)).x)


def leave_one_slide_out(
    regions: Sequence[ExpertRegion], embeddings: Sequence[Embedding]
) -> NDArray[np.float64]:
    """Score each region with a head that was calibrated on the other slides."""
    heads = {}
    for slide in {region.slide for region in regions}:
        others = [index for index, region in enumerate(regions) if region.slide != slide]
        heads[slide] = calibrate([regions[i] for i in others], [embeddings[i] for i in others])
    return np.array([
        whole_picture_percent(heads[region.slide], embedding)
        for region, embedding in zip(regions, embeddings, strict=True)
    ])  # fmt: skip
