"""A small network that looks at every tile before the encoder does, whichever encoder that is."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_weakstil.model.embedding import SIZE_RATIOS, SPOILING_FLAWS

INSPECTED_PX = 256
"""A tile's side: 1 µm/px."""

_DETAILS = 6


class InspectorMaps(NamedTuple):
    """Logits, as (tiles, channels, rows, columns). `tissue` is at 8 µm and the others at 32."""

    tissue: Tensor
    """Also where it is blurred, faded, dark or under ink."""
    flaws: Tensor
    """One for each of `SPOILING_FLAWS`."""
    other_stain: Tensor
    size: Tensor
    """One for each of `SIZE_RATIOS`."""


class Inspector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(*_layer(3 * 4 + _DETAILS, 32, 2), *_layer(32, 32))
        self.coarse = nn.Sequential(
            *_layer(32, 48, 2), *_layer(48, 48), *_layer(48, 80, 2), *_layer(80, 80)
        )
        self.squares = nn.Conv2d(80, len(SPOILING_FLAWS) + 1 + len(SIZE_RATIOS), 1)
        self.context = nn.Conv2d(80, 32, 1)
        self.tissue = nn.Conv2d(32, 1, 1)

    def forward(self, rgb: Tensor) -> InspectorMaps:
        """From float (tiles, 3, n, n) pixels of 0 to 255 at 1 µm/px."""
        fine = self.fine(_measured(rgb).contiguous(memory_format=torch.channels_last))
        coarse = self.coarse(fine)
        context = functional.interpolate(self.context(coarse), scale_factor=4, mode="bilinear")
        squares = self.squares(coarse).split([len(SPOILING_FLAWS), 1, len(SIZE_RATIOS)], 1)
        return InspectorMaps(self.tissue((fine + context).relu()), *squares)


def _layer(inputs: int, outputs: int, stride: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]


def _measured(rgb: Tensor) -> Tensor:
    """At 4 µm: log color at 2 µm, and the log of the detail at several scales.

    In logs, dimming and fading are shifts. Blur shows in the finest detail of green, which both
    dyes absorb, and the size of nuclei in the coarser detail of red, which only theirs does.
    """
    planes = rgb.contiguous()
    at_2_um = halved(planes)
    at_4_um = halved(at_2_um[:, :2])
    details = [
        halved(halved(_laplacian(planes[:, 1:2]))),
        halved(_laplacian(at_2_um[:, :2])),
        _laplacian(at_4_um),
        functional.interpolate(_laplacian(halved(at_4_um[:, :1])), scale_factor=2),
    ]
    color = functional.pixel_unshuffle(((at_2_um + 16) / 200).log_() * 2, 2)
    return torch.cat([color, (torch.cat(details, 1) + 1).log_() - 3], 1)


def _laplacian(planes: Tensor) -> Tensor:
    padded = functional.pad(planes, (1, 1, 1, 1), mode="replicate")
    around = padded[..., 2:, 1:-1] + padded[..., :-2, 1:-1]
    around += padded[..., 1:-1, 2:] + padded[..., 1:-1, :-2]
    return around.sub_(planes, alpha=4).abs_()


def halved(planes: Tensor) -> Tensor:
    # Sums of views are several times as fast as avg_pool2d on a CPU.
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4
