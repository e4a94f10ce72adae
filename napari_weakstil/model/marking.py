"""Turn a `nuclei` network's maps into `points`."""

import torch
from torch import Tensor
from torch.nn import functional

from napari_weakstil.model.points import (
    FULL_WEIGHT,
    GROUND_SHIFT,
    NUCLEUS_SHIFT,
    ROW_SHIFT,
    WEIGHT_SHIFT,
    Nucleus,
)
from napari_weakstil.model.rules import MarkRule

PEAKS, NUCLEI, GROUNDS = slice(0, 4), slice(4, 7), slice(7, 10)
"""The maps' channels, all logits: a nucleus in each quarter of a point, its class, the ground."""
MAP_COUNT = GROUNDS.stop

# Reduced precision makes neighbors equal, and both would be peaks. This is below its step.
_TIE_BREAK = 1e-5


def peak_logits(maps: Tensor) -> Tensor:
    """(tiles, 1, height, width) at 2 µm."""
    return functional.pixel_shuffle(maps[:, PEAKS], 2)


def marked_points(maps: Tensor, is_tissue: Tensor, rule: MarkRule) -> Tensor:
    """`is_tissue` has the maps' resolution. Peaks are 4 µm apart, so a point has at most one."""
    maps = maps.float().contiguous()
    logits = peak_logits(maps)
    rows, columns = (torch.arange(side, device=maps.device) for side in logits.shape[2:])
    logits = logits + _TIE_BREAK * (rows[:, None] % 3 * 3 + columns % 3)
    around = functional.pad(logits, (1, 1, 1, 1), mode="replicate")
    across = torch.maximum(torch.maximum(around[..., :-2], around[..., 2:]), around[..., 1:-1])
    highest = torch.maximum(torch.maximum(across[:, :, :-2], across[:, :, 2:]), across[:, :, 1:-1])
    is_peak = (logits == highest) & (logits.sigmoid() > rule.min_peak)

    # A nucleus lies in the half of its 2 µm that faces the higher neighbor.
    row_um = (rows[:, None] % 2 * 2).byte() + (around[..., 2:, 1:-1] > around[..., :-2, 1:-1])
    column_um = (columns % 2 * 2).byte() + (around[..., 1:-1, 2:] > around[..., 1:-1, :-2])
    places = ((row_um << ROW_SHIFT | column_um) + 1)[:, 0] * is_peak[:, 0]
    places = (
        places[:, ::2, ::2] | places[:, ::2, 1::2] | places[:, 1::2, ::2] | places[:, 1::2, 1::2]
    )

    lymphocyte, tumor, other = maps[:, NUCLEI].softmax(1).unbind(1)
    nucleus = torch.where(tumor > other, int(Nucleus.TUMOR), int(Nucleus.OTHER)).byte()
    nucleus.masked_fill_(lymphocyte > rule.min_lymphocyte_probability, int(Nucleus.LYMPHOCYTE))
    grounds = maps[:, GROUNDS].softmax(1)
    ground = (grounds.max(1).indices.short() + 1) * is_tissue
    in_tumor, in_stroma, in_other = grounds.unbind(1)
    margin = torch.minimum(
        lymphocyte - rule.min_lymphocyte_probability,
        (in_stroma - torch.maximum(in_tumor, in_other)) / 2,
    )
    weight = (FULL_WEIGHT * (margin / rule.doubt_width).clamp(0, 1)).round().short() * is_tissue
    marks = (weight << WEIGHT_SHIFT | nucleus << NUCLEUS_SHIFT | places - 1) * (places > 0)
    points: Tensor = ground << GROUND_SHIFT | marks
    return points
