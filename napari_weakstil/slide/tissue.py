"""Tell tissue from glass, after improved FESI: texture times stain, behind a color gate.

The thresholds are absolute. FESI's own, the image's mean, halves an image that is all tissue
and finds tissue on one that is all glass. There is no flood fill and no size filter either,
since those fill lumina and drop small fragments.
"""

import torch
from torch import Tensor
from torch.nn import functional

TISSUE_MPP = 2.0
"""The resolution at which `tissue_mask` decides what counts."""

OVERVIEW_MPP = 10.0
"""The resolution at which `possible_tissue` looks for places worth reading."""

# In 8-bit gray levels.
_MIN_TEXTURE = 2.0
_MIN_EVIDENCE = 60.0
_NEUTRAL_STAIN = 2.0
_MAX_INK_GREEN_EXCESS = 20.0
_MIN_BRIGHTNESS = 12.0

# More than half, to take back the halo that blurring puts around tissue and dust.
_MIN_NEIGHBOR_SHARE = 0.7


def tissue_mask(rgb: Tensor) -> Tensor:
    """Map float (n, 3, height, width) pixels of 0 to 255 at `TISSUE_MPP` to (n, height, width)."""
    likely = _evidence(rgb) > _MIN_EVIDENCE
    return _box_blur(likely[:, None].float(), 7)[:, 0] > _MIN_NEIGHBOR_SHARE


def possible_tissue(rgb: Tensor) -> Tensor:
    """Like `tissue_mask` at `OVERVIEW_MPP`, but generous: fine texture is lost at that scale."""
    return _evidence(rgb) > _MIN_EVIDENCE / 3


def _evidence(rgb: Tensor) -> Tensor:
    red, green, blue = _box_blur(rgb, 3).unbind(1)
    texture = _texture(rgb)
    # Both dyes absorb green most. Pale collagen has little of either and is known by its fibers.
    stain = (red + blue) / 2 - green
    is_ink = (green - red > _MAX_INK_GREEN_EXCESS) | (torch.minimum(red, blue) < _MIN_BRIGHTNESS)
    # A gray image has texture, but no dye to go by.
    has_color = (red != green) | (blue != green)
    return texture * (stain + _NEUTRAL_STAIN) * ((texture > _MIN_TEXTURE) & has_color & ~is_ink)


def _texture(rgb: Tensor) -> Tensor:
    gray = functional.pad(rgb.mean(1, keepdim=True), (1, 1, 1, 1), mode="replicate")
    above_below = gray[..., :-2, 1:-1] + gray[..., 2:, 1:-1]
    left_right = gray[..., 1:-1, :-2] + gray[..., 1:-1, 2:]
    laplacian = above_below + left_right - 4 * gray[..., 1:-1, 1:-1]
    return _box_blur(laplacian.abs(), 5)[:, 0]


def _box_blur(images: Tensor, size_px: int) -> Tensor:
    # Sums of shifted views are several times as fast as avg_pool2d on a CPU.
    padded = functional.pad(images, (size_px // 2,) * 4, mode="replicate")
    return padded.unfold(2, size_px, 1).sum(-1).unfold(3, size_px, 1).sum(-1) / size_px**2
