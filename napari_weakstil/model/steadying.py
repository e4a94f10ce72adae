"""Changes that keep an EfficientNet's answers from following sharpness, compression and glass.

The encoders in version 1 model files were trained with them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_weakstil.model.pooling import pooled
from napari_weakstil.model.rules import Steadying
from napari_weakstil.model.spec import EncoderSpec

# Blocks hand on only their features, and several threads share one network.
_stained: ContextVar[Tensor] = ContextVar("stained")


def low_pass(pixels: Tensor, rule: Steadying) -> Tensor:
    """Blur color, whose detail JPEG and scanners treat unalike, and soften brightness."""
    # Planes, and enlarging by matrix, are four times as fast on a CPU as channels last.
    planes = pixels.contiguous()
    luma = (planes * planes.new_tensor(rule.luma)[:, None, None]).sum(1, keepdim=True)
    color = functional.avg_pool2d(planes - luma, rule.color_px)
    identity = torch.eye(color.shape[-1], dtype=color.dtype, device=color.device)
    enlarge: Tensor = functional.interpolate(identity[None], pixels.shape[-1], mode="linear")[0]
    taps = luma.new_tensor([rule.softening, 1 - 2 * rule.softening, rule.softening])
    padded = functional.pad(luma, (1, 1, 1, 1), mode="reflect")
    luma = functional.conv2d(padded, taps.outer(taps)[None, None])
    return (luma + enlarge.T @ color @ enlarge).contiguous(memory_format=torch.channels_last)


class TissueExcitation(nn.Module):
    """Squeeze-and-excitation that averages over stained pixels only.

    timm's averages the whole tile, so glass on one side changes the counts on the other.
    The trunk must run inside `stained_pixels_of`.
    """

    def __init__(self, min_weight: float, channels: int, reduced: int) -> None:
        super().__init__()
        self._min_weight = min_weight
        self.gates = nn.Sequential(
            nn.Conv2d(channels, reduced, 1),
            nn.SiLU(),
            nn.Conv2d(reduced, channels, 1),
            nn.Sigmoid(),
        )

    def forward(self, features: Tensor) -> Tensor:
        weights = pooled(_stained.get(), features.shape[-1]).flatten(2)
        weights = weights + self._min_weight
        mean = (weights / weights.sum(2, keepdim=True)) @ features.flatten(2).mT
        gates: Tensor = self.gates(mean.mT[..., None])
        return features * gates


@contextmanager
def stained_pixels_of(pixels: Tensor, spec: EncoderSpec, rule: Steadying) -> Iterator[None]:
    # Both dyes absorb green.
    green = pixels[:, 1:2] * spec.std[1] + spec.mean[1]
    stained = ((rule.unstained_green - green) / (rule.unstained_green - rule.stained_green)).clamp(
        0, 1
    )
    token = _stained.set(functional.avg_pool2d(stained, rule.color_px))
    try:
        yield
    finally:
        _stained.reset(token)
