"""Per-image random numbers, shaped to broadcast over a batch."""

import math
import random

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional


def seeded(seed: int) -> np.random.Generator:
    """Also seeds torch's and Python's own."""
    torch.manual_seed(seed)
    random.seed(seed)
    return np.random.default_rng(seed)


def uniform(batch: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(batch), channels, 1, 1).uniform_(low, high)


def factor(batch: Tensor, largest: float, channels: int = 1) -> Tensor:
    """Log-uniform between 1 / `largest` and `largest`."""
    return uniform(batch, -math.log(largest), math.log(largest), channels).exp()


def chance(batch: Tensor, probability: float) -> Tensor:
    return (uniform(batch, 0, 1) < probability).float()


def smooth_field(batch: Tensor, knots: int) -> Tensor:
    """Noise of about unit spread that varies `knots` times across an image."""
    coarse = torch.randn(len(batch), 1, knots, knots)
    return functional.interpolate(coarse, batch.shape[2:], mode="bicubic")
