"""Tell tissue from glass, after improved FESI: texture times stain, behind a color gate.

The thresholds are absolute. FESI's own, the image's mean, halves an image that is all tissue
and finds tissue on one that is all glass. There is no flood fill and no size filter either,
since those fill lumina and drop small fragments.
"""

import torch
from torch import Tensor
from torch.nn import functional

from napari_weakstil.slide.tissue_rule import TissueRule

TISSUE_MPP = 2.0
"""The resolution at which `tissue_mask` decides what counts."""

OVERVIEW_MPP = 10.0
"""The resolution at which `possible_tissue` looks for places worth reading."""


def tissue_mask(rgb: Tensor, rule: TissueRule) -> Tensor:
    """Map float (n, 3, height, width) pixels of 0 to 255 at `TISSUE_MPP` to (n, height, width)."""
    likely = _evidence(rgb, _box_blur(rgb, 3), rule) > rule.min_evidence
    return _box_blur(likely[:, None].float(), 7)[:, 0] > rule.min_neighbor_share


def possible_tissue(rgb: Tensor, rule: TissueRule) -> Tensor:
    """Like `tissue_mask` at `OVERVIEW_MPP`, but generous: fine texture is lost at that scale.

    Tissue that is blurred, faded, dark or under ink has too little of it, and is known by color.
    """
    smooth = _box_blur(rgb, 3)
    red, green, blue = smooth.unbind(1)
    is_tinted = ((red + blue) / 2 - green).abs() > rule.overview_glass_tint
    is_scanned = red + green + blue > 3 * rule.overview_fill_brightness
    is_dark = (green < rule.overview_glass_brightness) & is_scanned
    return (_evidence(rgb, smooth, rule) > rule.overview_evidence) | is_tinted | is_dark


def _evidence(rgb: Tensor, smooth: Tensor, rule: TissueRule) -> Tensor:
    red, green, blue = smooth.unbind(1)
    texture = _texture(rgb)
    # Both dyes absorb green most. Pale collagen has little of either and is known by its fibers.
    stain = (red + blue) / 2 - green
    is_ink = green - red > rule.max_ink_green_excess
    is_ink |= torch.minimum(red, blue) < rule.min_brightness
    # A gray image has texture, but no dye to go by.
    has_color = (red != green) | (blue != green)
    passes = (texture > rule.min_texture) & has_color & ~is_ink
    return texture * (stain + rule.neutral_stain) * passes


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
