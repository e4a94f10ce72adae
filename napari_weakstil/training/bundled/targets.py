"""Turn a patch's dots into the maps that the bundled encoder learns."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch.nn import functional

from napari_weakstil.slide.tissue import TISSUE_MPP, tissue_mask
from napari_weakstil.training.bundled.datasets import PATCH_MPP, TUMOR_CELL, DottedPatch

TARGET_MPP = TISSUE_MPP
SHRINK = round(TARGET_MPP / PATCH_MPP)

DENSITIES, TUMOR, STROMA = slice(0, 3), slice(3, 4), slice(4, 5)

_DOT_SIGMA_UM = 2.5
_NEST_SIGMA_UM = 7.0
_TUMOR_REACH_UM = 14.0
# Tumor cells are about twice the size of the others, so each speaks for more area.
_TUMOR_VOTE = 2.0


def target_maps(patch: DottedPatch) -> NDArray[np.float32]:
    """Return three nucleus densities per µm², then tumor and stroma masks, at `TARGET_MPP`.

    Neighbors vote on what is tumor, so a lone lymphocyte inside a nest is not stromal.
    """
    rgb = torch.from_numpy(patch.pixels).permute(2, 0, 1)[None].float()
    tissue = tissue_mask(functional.avg_pool2d(rgb, SHRINK, ceil_mode=True))[0].numpy()
    counts = np.zeros((3, *tissue.shape), np.float32)
    rows, columns = np.clip(patch.dots[:, :2] // SHRINK, 0, np.array(tissue.shape) - 1).T
    np.add.at(counts, (patch.dots[:, 2] - 1, rows, columns), 1)

    votes = _spread(counts, _NEST_SIGMA_UM)
    tumor_index = TUMOR_CELL - 1
    wins_vote = _TUMOR_VOTE * votes[tumor_index] > votes.sum(0) - votes[tumor_index]
    distance_um = ndimage.distance_transform_edt(counts[tumor_index] == 0, sampling=TARGET_MPP)
    tumor = wins_vote & (distance_um <= _TUMOR_REACH_UM)
    densities = _spread(counts, _DOT_SIGMA_UM) / TARGET_MPP**2
    return np.stack([*densities, tumor & tissue, ~tumor & tissue], dtype=np.float32)


def _spread(counts: NDArray[np.float32], sigma_um: float) -> NDArray[np.float32]:
    spread: NDArray[np.float32] = ndimage.gaussian_filter(
        counts, sigma_um / TARGET_MPP, axes=(1, 2)
    )
    return spread
