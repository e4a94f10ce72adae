"""Read the inspector's maps: what is tissue, and which of it cannot be read."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from napari_weakstil.model.embedding import SIZE_RATIOS
from napari_weakstil.model.inspector import InspectorMaps
from napari_weakstil.model.rules import InspectionRule
from napari_weakstil.model.spec import SQUARES_PER_TILE, EncoderSpec
from napari_weakstil.slide.tissue import tissue_mask


class Glance(NamedTuple):
    """What the pixels alone say, at `TISSUE_MPP`."""

    mask: Tensor
    is_blank: Tensor
    """For each square."""

    @classmethod
    def at(cls, rgb: Tensor, spec: EncoderSpec) -> "Glance":
        return cls(tissue_mask(rgb, spec.tissue)[:, None].float(), _is_blank(rgb, spec.inspection))

    def may_be_tissue(self, spec: EncoderSpec) -> Tensor:
        """False for the tiles that `inspect` finds empty, whatever the inspector says."""
        most = torch.maximum(_of_squares(self.mask), (~self.is_blank).float())
        return most.mean((1, 2, 3)) >= spec.tissue.min_tile_share


def inspect(maps: InspectorMaps, glance: Glance, spec: EncoderSpec) -> tuple[Tensor, ...]:
    """Return a float mask of readable tissue, at the resolution of the `glance`.

    Then come `tissue`, `flaws`, `other_stain` and `size_evidence`, as in `Embedding`.
    """
    rule, mask = spec.inspection, glance.mask
    seen = (maps.tissue.sigmoid() > rule.min_tissue_probability).float()
    # As plain numbers: a tensor of them would have to be copied to the device each time.
    limits = enumerate(math.log(p / (1 - p)) for p in rule.min_flaw_probabilities)
    excess, index = torch.stack([maps.flaws[:, i] - x for i, x in limits], 1).max(1, keepdim=True)
    is_flawed = excess > 0
    # The tissue rule goes by texture and dye, which are just what spoiled tissue lacks.
    is_missed = is_flawed | (_of_squares(seen) - _of_squares(mask) > rule.min_missed_tissue_share)
    is_missed &= ~glance.is_blank
    mask = torch.maximum(mask, _like(mask, seen * _like(seen, is_missed.float())))
    tissue = _of_squares(mask)
    is_more_than_dust = tissue.mean((2, 3), keepdim=True) >= spec.tissue.min_tile_share
    tissue *= is_more_than_dust
    is_flawed &= tissue > 0

    size = _mean(maps.size, tissue * ~is_flawed)
    return (
        (mask * _like(mask, (is_more_than_dust & ~is_flawed).float()))[:, 0],
        tissue[:, 0],
        ((index + 1) * is_flawed)[:, 0].byte(),
        _mean(maps.other_stain.sigmoid(), tissue)[:, 0],
        size - size[:, SIZE_RATIOS.index(1), None],
    )


def spread_flaws(
    flaws: NDArray[np.uint8], tissue: NDArray[np.float32], parts_a_side: int, rule: InspectionRule
) -> NDArray[np.uint8]:
    """An encoder with one vector for many squares cannot leave a flaw out of it."""
    side = SQUARES_PER_TILE // parts_a_side
    shape = len(flaws), parts_a_side, side, parts_a_side, side
    flaws, tissue = flaws.reshape(shape), tissue.reshape(shape)
    kinds = np.arange(1, flaws.max(initial=1) + 1, dtype=np.uint8)
    lost = np.stack([(tissue * (flaws == kind)).sum((2, 4), keepdims=True) for kind in kinds])
    is_spoiled = lost.sum(0) > rule.max_flawed_part_share * tissue.sum((2, 4), keepdims=True)
    spread = np.where(is_spoiled & (flaws == 0) & (tissue > 0), kinds[lost.argmax(0)], flaws)
    return spread.reshape(-1, SQUARES_PER_TILE, SQUARES_PER_TILE)


def _is_blank(rgb: Tensor, rule: InspectionRule) -> Tensor:
    """Bright, gray and even squares are glass, whose specks can pass for faded nuclei."""
    side = rgb.shape[-1] // SQUARES_PER_TILE
    squares = rgb.unflatten(3, (-1, side)).unflatten(2, (-1, side))
    red, green, blue = squares.mean(3).mean(-1).split(1, 1)
    variance = squares[:, 1:2].square().mean(3).mean(-1) - green.square()
    is_gray = ((red + blue) / 2 - green).abs() < rule.max_glass_tint
    return (green > rule.min_glass_brightness) & is_gray & (variance < rule.max_glass_spread**2)


def _mean(maps: Tensor, weights: Tensor) -> Tensor:
    return (maps * weights).sum((2, 3)) / weights.sum((2, 3)).clamp(min=1e-6)


def _of_squares(mask: Tensor) -> Tensor:
    return functional.avg_pool2d(mask, mask.shape[-1] // SQUARES_PER_TILE)


def _like(fine: Tensor, coarse: Tensor) -> Tensor:
    return functional.interpolate(coarse, fine.shape[2:])
