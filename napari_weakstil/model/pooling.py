"""Average pooling to any size, on any device."""

import torch
from torch import Tensor
from torch.nn import functional


def pooled(maps: Tensor, side: int) -> Tensor:
    """As `adaptive_avg_pool2d`, which Apple MPS refuses unless one size divides the other."""
    if not (maps.shape[-1] % side or maps.shape[-2] % side):
        return functional.avg_pool2d(maps, (maps.shape[-2] // side, maps.shape[-1] // side))
    rows, columns = (
        functional.adaptive_avg_pool1d(torch.eye(length), side).to(maps)
        for length in maps.shape[-2:]
    )
    return rows.T @ maps @ columns
