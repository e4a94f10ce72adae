"""Make training crops look as other labs and scanners would. Pixels run from 0 to 1, at 1 µm."""

import random

import numpy as np
import simplejpeg
import torch
from skimage.color import rgb_from_hed
from torch import Tensor
from torch.nn import functional

from napari_weakstil.recipe.randomness import chance, factor, uniform

COARSEST_MPP = 1.5
"""Crops are degraded down to this resolution, so it is the coarsest that the model accepts."""

_HEMATOXYLIN, _EOSIN = torch.tensor(rgb_from_hed[:2], dtype=torch.float32)
DYES = functional.normalize(
    torch.stack([_HEMATOXYLIN, _EOSIN, torch.linalg.cross(_HEMATOXYLIN, _EOSIN)]), dim=1
)
"""Rows of optical densities in red, green and blue: the two dyes, and what they leave over."""


def density_of(pixels: Tensor) -> Tensor:
    return -pixels.clamp(min=0.02).log()


def mixed(planes: Tensor, matrix: Tensor) -> Tensor:
    """Row i of `matrix`, which may be one for each image, is what plane i adds to the result."""
    return (matrix.mT @ planes.flatten(2)).unflatten(2, planes.shape[2:])


def restain(pixels: Tensor, tissue: Tensor, strength: float) -> Tensor:
    """Vary the amount and hue of both dyes. `tissue` is a mask of any resolution."""
    amounts = mixed(density_of(pixels), DYES.inverse()) * factor(pixels, 1.6**strength, channels=3)
    # Scaling cannot turn nearly white collagen pink, so eosin is added as well.
    added = tissue * uniform(pixels, -0.4, 0.35).relu() * strength
    amounts[:, 1:2] += functional.interpolate(added, pixels.shape[2:], mode="bilinear")
    density = mixed(amounts, DYES + 0.07 * strength * torch.randn(len(pixels), 3, 3))
    density = (density.clamp_(min=1e-4).log_() * factor(pixels, 1.25**strength)).exp_()

    stained = (density * -factor(pixels, 1.25**strength)).exp_()
    saturated = torch.lerp(stained.mean(1, keepdim=True), stained, factor(pixels, 1.4**strength))
    white = uniform(pixels, 0.87, 1.03) * factor(pixels, 1.02, channels=3)
    return (saturated * white).clamp_(0, 1)


def blurred(images: Tensor, sigma_px: Tensor) -> Tensor:
    """A Gaussian with its own width for each square image."""
    places = torch.arange(images.shape[-1])
    exponents = (places - places[:, None]).square() / (-2 * sigma_px.clamp(min=0.05).square())
    # Tiny weights would be subnormal, which a CPU multiplies very slowly.
    weights = exponents.clamp(min=-20).exp()
    weights /= weights.sum(-1, keepdim=True)
    return weights @ images @ weights.mT


def faded(pixels: Tensor, strength: Tensor) -> Tensor:
    """Some lose dye, and others are washed toward white."""
    thinned = (density_of(pixels) * -strength).exp_()
    return torch.lerp(thinned, 1 - (1 - pixels) * strength, chance(pixels, 0.5))


def rescan(pixels: Tensor) -> Tensor:
    """Vary sharpening and noise; scan some crops coarsely and save some as JPEG."""
    softened = blurred(pixels, pixels.new_tensor(0.9))
    pixels = torch.lerp(pixels, softened, uniform(pixels, -1.1, 0.6))
    pixels += torch.randn_like(pixels[:1]) * uniform(pixels, -0.015, 0.02).relu()
    return torch.cat([_store(group) for group in pixels.chunk(4)])


def _store(pixels: Tensor) -> Tensor:
    side_px = pixels.shape[-1]
    scan_mpp = max(1, random.uniform(0.5, COARSEST_MPP))
    scan = _resize(pixels, round(side_px / scan_mpp))
    if random.random() < 0.5:
        scan = _through_jpeg(scan, quality=random.randint(60, 95))
    return _resize(scan, side_px)


def _through_jpeg(pixels: Tensor, quality: int) -> Tensor:
    pictures = (pixels * 255).round().byte().permute(0, 2, 3, 1).contiguous().numpy()
    streams = (simplejpeg.encode_jpeg(each, quality, colorsubsampling="420") for each in pictures)
    decoded = np.stack([simplejpeg.decode_jpeg(stream) for stream in streams])
    return torch.from_numpy(decoded).permute(0, 3, 1, 2) / 255


def _resize(pixels: Tensor, side_px: int) -> Tensor:
    if side_px != pixels.shape[-1]:
        pixels = functional.interpolate(pixels, side_px, mode="bicubic", antialias=True)
    return pixels.clamp(0, 1)
