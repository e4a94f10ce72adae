"""The features of a `cells` encoder: log densities, so that a linear head can form their ratios."""

from enum import IntEnum

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.spec import CELLS_PER_TILE, LYMPHOCYTE_AREA_UM2, TILE_UM

CELL_AREA_UM2 = (TILE_UM / CELLS_PER_TILE) ** 2

# Keeps the ratio of a cell without stroma near zero and not at 0 / 0.
_MIN_STROMA_SHARE = 0.05
_MIN_COUNT = 1e-3
# A trace of a lymphocyte at every point is doubt, and adds up to false ones in cold tissue.
# The gain gives back about what damping takes from real ones.
_TRACE_COUNT, _DAMPING_GAIN = 0.03, 1.06


class CellFeature(IntEnum):
    """Positions in the feature vector."""

    LOG_STROMAL_LYMPHOCYTE_SHARE = 0
    """The share of the stroma's area that its lymphocytes cover."""
    LOGIT_STROMA_SHARE = 1
    """The share of the tissue that is stroma."""
    LOG_LYMPHOCYTES = 2
    LOG_TUMOR_CELLS = 3
    LOG_STROMAL_CELLS = 4
    LOG_STROMA_SHARE = 5


def lymphocyte_counts(embedding: Embedding) -> NDArray[np.float32]:
    return np.exp(embedding.features[..., CellFeature.LOG_LYMPHOCYTES]) * (embedding.tissue > 0)


def cell_features(maps: Tensor, tissue: Tensor) -> Tensor:
    """Pool a `CellNetwork`'s maps and the tissue mask into (tiles, g, g, features)."""
    tissue = functional.adaptive_avg_pool2d(tissue[:, None], maps.shape[-1])
    counts = maps[:, :3].exp() * (tissue > 0)
    counts[:, 0] *= _DAMPING_GAIN * counts[:, 0] / (counts[:, 0] + _TRACE_COUNT)
    # Channels 3 to 5 are background, tumor and stroma.
    stroma = torch.minimum(maps[:, 3:].softmax(1)[:, 2:], tissue)
    stromal_lymphocytes = counts[:, :1] * maps[:, 4:].softmax(1)[:, 1:]

    points_per_side = maps.shape[-1] // CELLS_PER_TILE
    tissue_share, stroma_share = functional.avg_pool2d(
        torch.cat([tissue, stroma], 1), points_per_side
    ).unbind(1)
    cell_counts = _MIN_COUNT + functional.avg_pool2d(
        torch.cat([stromal_lymphocytes, counts], 1), points_per_side, divisor_override=1
    )
    stroma_um2 = stroma_share.clamp(min=_MIN_STROMA_SHARE) * CELL_AREA_UM2
    stroma_logit = (stroma_share / tissue_share.clamp(min=1e-6)).logit(eps=1e-3)
    return torch.stack(
        [
            (cell_counts[:, 0] * LYMPHOCYTE_AREA_UM2 / stroma_um2).log(),
            stroma_logit,
            *cell_counts[:, 1:].log().unbind(1),
            functional.logsigmoid(stroma_logit),
        ],
        dim=-1,
    )
