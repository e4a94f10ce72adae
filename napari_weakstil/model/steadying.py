"""Changes that keep an EfficientNet's answers from following sharpness, compression and glass."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_weakstil.model.spec import EncoderSpec

_LUMA = (0.3, 0.587, 0.113)
_COLOR_PX = 8
# The share of each neighbor in a Gaussian of 0.55 px.
_SOFTENING = 0.138
# Green, from 0 to 1, which both dyes absorb. Glass is brighter than the first.
_UNSTAINED, _STAINED = 0.747, 0.672
# So that a tile of glass alone has a mean too.
_MIN_WEIGHT = 1e-3

# timm's blocks hand on only their features, and several threads share one network.
_stained: ContextVar[Tensor] = ContextVar("stained")


def low_pass(pixels: Tensor, softens_brightness: bool) -> Tensor:
    """Blur color, whose detail JPEG and scanners treat unalike.

    Softening is for scoring: scans are sharper than training crops, which are resampled twice.
    """
    # Planes, and enlarging by matrix, are four times as fast on a CPU as channels last.
    planes = pixels.contiguous()
    luma = (planes * planes.new_tensor(_LUMA)[:, None, None]).sum(1, keepdim=True)
    color = functional.avg_pool2d(planes - luma, _COLOR_PX)
    identity = torch.eye(color.shape[-1], dtype=color.dtype, device=color.device)
    enlarge: Tensor = functional.interpolate(identity[None], pixels.shape[-1], mode="linear")[0]
    if softens_brightness:
        taps = luma.new_tensor([_SOFTENING, 1 - 2 * _SOFTENING, _SOFTENING])
        padded = functional.pad(luma, (1, 1, 1, 1), mode="reflect")
        luma = functional.conv2d(padded, taps.outer(taps)[None, None])
    return (luma + enlarge.T @ color @ enlarge).contiguous(memory_format=torch.channels_last)


class TissueExcitation(nn.Module):
    """Squeeze-and-excitation that averages over stained pixels only.

    timm's averages the whole tile, so glass on one side changes the counts on the other.
    """

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.gates = nn.Sequential(
            original.conv_reduce, original.act1, original.conv_expand, original.gate
        )

    def forward(self, features: Tensor) -> Tensor:
        weights = functional.adaptive_avg_pool2d(_stained.get(), features.shape[-1]).flatten(2)
        weights = weights + _MIN_WEIGHT
        mean = (weights / weights.sum(2, keepdim=True)) @ features.flatten(2).mT
        gates: Tensor = self.gates(mean.mT[..., None])
        return features * gates


def excite_by_tissue(trunk: nn.Module) -> None:
    """In place. The trunk must then run inside `stained_pixels_of`."""
    from timm.models._efficientnet_blocks import SqueezeExcite

    for name, module in list(trunk.named_modules()):
        if isinstance(module, SqueezeExcite):
            trunk.set_submodule(name, TissueExcitation(module))


@contextmanager
def stained_pixels_of(pixels: Tensor, spec: EncoderSpec) -> Iterator[None]:
    green = pixels[:, 1:2] * spec.std[1] + spec.mean[1]
    stained = ((_UNSTAINED - green) / (_UNSTAINED - _STAINED)).clamp(0, 1)
    token = _stained.set(functional.avg_pool2d(stained, _COLOR_PX))
    try:
        yield
    finally:
        _stained.reset(token)
