"""Make training crops look as other labs and scanners would. Pixels run from 0 to 1."""

import random

import numpy as np
import simplejpeg
import torch
from skimage.color import rgb_from_hed
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2.functional import gaussian_blur

from napari_weakstil.training.bundled.crops import without
from napari_weakstil.training.bundled.randomness import chance, factor, smooth_field, uniform
from napari_weakstil.training.bundled.targets import STROMA, TUMOR

COARSEST_MPP = 1.5
"""Crops are degraded down to this resolution, so it is the coarsest that the model accepts."""

_INKS = ((0.1, 0.5, 0.3), (0.1, 0.25, 0.7), (0.08, 0.08, 0.1))


def restain(pixels: Tensor, targets: Tensor, strength: float, tumor_gain: float) -> Tensor:
    """Vary the amount and hue of both dyes, and darken tumor nuclei by up to `tumor_gain`."""
    hematoxylin, eosin = torch.tensor(rgb_from_hed[:2], dtype=torch.float32)
    dyes = functional.normalize(
        torch.stack([hematoxylin, eosin, torch.linalg.cross(hematoxylin, eosin)]), dim=1
    )
    unmix, dyes = dyes.inverse().to(pixels.device), dyes.to(pixels.device)
    amounts = torch.einsum("nchw,cd->ndhw", -pixels.clamp(min=0.02).log(), unmix)

    regions = torch.cat([targets[:, TUMOR], targets[:, STROMA]], 1)
    tumor, stroma = functional.interpolate(
        gaussian_blur(regions, [5, 5], [1.5, 1.5]), pixels.shape[2:], mode="bilinear"
    ).split(1, 1)
    nuclei, cytoplasm, residue = (amounts * factor(pixels, 1.6**strength, channels=3)).split(1, 1)
    nuclei = nuclei * tumor_gain ** (tumor * uniform(pixels, 0, 1) * chance(pixels, 0.5))
    # Scaling cannot turn nearly white collagen pink, so eosin is added as well.
    cytoplasm = cytoplasm + (tumor + stroma) * uniform(pixels, -0.3, 0.4).relu() * strength
    hues = dyes + 0.07 * strength * torch.randn(len(pixels), 3, 3, device=pixels.device)
    density = torch.einsum("ndhw,ndc->nchw", torch.cat([nuclei, cytoplasm, residue], 1), hues)
    density = density.clamp(min=1e-4) ** factor(pixels, 1.25**strength)

    stained = (-density * factor(pixels, 1.25**strength)).exp()
    saturated = torch.lerp(stained.mean(1, keepdim=True), stained, factor(pixels, 1.4**strength))
    white = uniform(pixels, 0.87, 1.03) * factor(pixels, 1.02, channels=3)
    return (saturated * white).clamp(0, 1)


def mark_with_pen(pixels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Draw a marker stroke over a few crops. What lies under it is not to be counted."""
    stroke = (smooth_field(pixels, 2) * 8 - 4).sigmoid() * chance(pixels, 0.06)
    inks = torch.tensor(_INKS, device=pixels.device)
    ink = inks[torch.randint(len(inks), (len(pixels),), device=pixels.device), :, None, None]
    inked = pixels * (ink * factor(pixels, 1.4, channels=3)).clamp(max=1)
    return torch.lerp(pixels, inked, stroke), without(targets, stroke)


def rescan(pixels: Tensor, mpp: float) -> Tensor:
    """Vary focus, sharpening and noise; scan some crops coarsely and save some as JPEG."""
    blurred = gaussian_blur(pixels, [5, 5], [0.9 / mpp] * 2)
    pixels = torch.lerp(pixels, blurred, uniform(pixels, -0.9, 0.9))
    pixels = pixels + torch.randn_like(pixels) * uniform(pixels, -0.01, 0.02).relu()
    return torch.cat([_store(group, mpp) for group in pixels.chunk(4)])


def _store(pixels: Tensor, mpp: float) -> Tensor:
    side_px = pixels.shape[-1]
    scan_mpp = max(mpp, random.uniform(0.5, COARSEST_MPP))
    scan = _resize(pixels, round(side_px * mpp / scan_mpp))
    if random.random() < 0.45:
        scan = _through_jpeg(scan, quality=random.randint(50, 95))
    return _resize(scan, side_px)


def _through_jpeg(pixels: Tensor, quality: int) -> Tensor:
    pictures = (pixels * 255).round().byte().permute(0, 2, 3, 1).contiguous().cpu().numpy()
    streams = (simplejpeg.encode_jpeg(each, quality, colorsubsampling="420") for each in pictures)
    decoded = np.stack([simplejpeg.decode_jpeg(stream) for stream in streams])
    return torch.from_numpy(decoded).to(pixels.device).permute(0, 3, 1, 2) / 255


def _resize(pixels: Tensor, side_px: int) -> Tensor:
    if side_px != pixels.shape[-1]:
        pixels = functional.interpolate(pixels, side_px, mode="bicubic", antialias=True)
    return pixels.clamp(0, 1)
