"""The features of an encoder that counts nuclei: logs, so that a linear head can form ratios."""

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from napari_weakstil.model.rules import CountRule
from napari_weakstil.model.spec import SQUARES_PER_TILE, TILE_UM

SQUARE_AREA_UM2 = (TILE_UM / SQUARES_PER_TILE) ** 2

_Values = NDArray[np.float32]


class SquareFeature(IntEnum):
    """Positions in the feature vector."""

    LOG_STROMAL_LYMPHOCYTE_SHARE = 0
    """The share of the stroma's area that its lymphocytes cover."""
    LOGIT_STROMA_SHARE = 1
    """The share of the tissue that is stroma."""
    LOG_LYMPHOCYTES = 2
    LOG_TUMOR_CELLS = 3
    LOG_OTHER_CELLS = 4
    LOG_STROMA_SHARE = 5


class Tally(IntEnum):
    """What is measured in a square. The first two are shares of its area, the others counts."""

    TISSUE = 0
    STROMA = 1
    SCORED_LYMPHOCYTES = 2
    """The stromal ones, of which those in doubt count in part."""
    STROMAL_LYMPHOCYTES = 3
    LYMPHOCYTES = 4
    TUMOR_CELLS = 5
    OTHER_CELLS = 6


def square_features(tallies: _Values, rule: CountRule) -> _Values:
    """From the order of `Tally` along the last axis to that of `SquareFeature`."""
    tissue, stroma, *counts = np.moveaxis(tallies, -1, 0)
    scored, _, *others = (count + rule.min_count for count in counts)
    stroma_um2 = np.maximum(stroma, rule.min_stroma_share) * SQUARE_AREA_UM2
    stroma_share = np.clip(stroma / np.maximum(tissue, 1e-6), 1e-3, 1 - 1e-3)
    covered_share = scored * rule.lymphocyte_area_um2 / stroma_um2
    odds = stroma_share / (1 - stroma_share)
    columns = np.log(covered_share), np.log(odds), *np.log(others), np.log(stroma_share)
    return np.stack(columns, -1, dtype=np.float32)
