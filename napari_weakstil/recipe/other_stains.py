"""Redraw H&E crops as other stains would show them, and as some unusual H&E does."""

import random

import torch
from torch import Tensor
from torch.nn import functional

from napari_weakstil.recipe.appearance import DYES, blurred, density_of, mixed
from napari_weakstil.recipe.randomness import chance, factor, smooth_field, uniform

# Optical densities in red, green and blue.
_BLUE, _SKY, _GREEN = (0.75, 0.6, 0.25), (0.9, 0.4, 0.15), (0.8, 0.25, 0.45)
_BROWN, _YELLOW, _BLACK = (0.3, 0.55, 0.8), (0.1, 0.25, 0.95), (0.55, 0.58, 0.6)
_RED, _PINK, _MAGENTA = (0.15, 0.8, 0.55), (0.18, 0.88, 0.42), (0.3, 0.92, 0.2)
_SAFFRON = (0.14, 0.5, 0.85)

# The dye of the nuclei, that of all else with its amount, and that of what the stain picks out.
_STAINS = (
    (_BLUE, _BLUE, 0.12, (_BROWN, _BROWN, _RED, _BLACK)),  # IHC and in situ hybridization
    (_BLUE, _BLACK, 0.15, (_BROWN,)),
    (_BLUE, _BROWN, 0.2, (_BROWN,)),
    (_BLUE, _BLUE, 0.15, (_MAGENTA,)),  # PAS
    (_BLACK, _SKY, 0.9, (_RED,)),  # Trichromes
    (_BROWN, _BLUE, 0.9, (_RED,)),
    (_BLACK, _GREEN, 0.8, (_RED, _BLACK)),  # And Grocott
    (_BLACK, _YELLOW, 0.7, (_RED, _BLACK)),  # Van Gieson, mucicarmine, Warthin-Starry
    (_BROWN, _YELLOW, 0.8, (_BLACK,)),
    (_PINK, _PINK, 0.2, (_SKY, _BLACK)),  # Perls, Alcian blue, reticulin, Fontana
    (_BLACK, _BLACK, 0.5, (_BLACK,)),
    (_BLUE, _SKY, 0.6, (_BLUE,)),  # Giemsa, toluidine blue, Ziehl-Neelsen
)


def as_other_stain(pixels: Tensor) -> Tensor:
    nuclei, rest = _amounts(pixels)
    drawn = random.choices(_STAINS, k=len(pixels))
    dyes = torch.tensor(
        [(first, second, random.choice(third)) for first, second, _, third in drawn]
    )
    rest_gain = pixels.new_tensor([amount for _, _, amount, _ in drawn]).view(-1, 1, 1, 1)
    field = torch.lerp(smooth_field(pixels, 4), smooth_field(pixels, 14), chance(pixels, 0.5))
    picked = (5 * (field - uniform(pixels, -1, 1.5))).sigmoid()
    target = torch.lerp(rest, nuclei.square(), chance(pixels, 0.35))
    amounts = torch.cat([nuclei * 0.8, rest * rest_gain * (1 - picked), 1.4 * target * picked], 1)
    dyes = functional.normalize((dyes + 0.05 * torch.randn_like(dyes)).clamp(min=0.02), dim=2)
    return (-mixed(amounts * factor(pixels, 1.7, channels=3), dyes)).exp() * uniform(pixels, 0.9, 1)


def with_saffron(pixels: Tensor) -> Tensor:
    """Collagen, which is taken to lie where nuclei are few, turns from pink to orange."""
    nuclei, rest = _amounts(pixels)
    crowding = blurred(nuclei, pixels.new_tensor(4.0))
    is_collagen = (12 * (crowding.mean((2, 3), keepdim=True) - crowding)).sigmoid()
    change = pixels.new_tensor(_SAFFRON) - pixels.new_tensor(_PINK)
    return (
        pixels * (-change[:, None, None] * rest * is_collagen * uniform(pixels, 0.3, 1)).exp()
    ).clamp(max=1)


def in_violet(pixels: Tensor) -> Tensor:
    """Some labs and scanners give blue nuclei on violet, with hardly any pink."""
    cast = pixels.new_tensor([1.3, 1, 0.35])[:, None, None] ** uniform(pixels, 0.4, 1)
    return (-density_of(pixels) * cast).exp()


def _amounts(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Of hematoxylin, above the haze that unmixing leaves everywhere, and of the other dyes."""
    density = density_of(pixels / 0.96).relu()
    nuclei = (mixed(density, DYES.inverse())[:, :1] - 0.2).relu()
    return nuclei, (density.square().sum(1, keepdim=True).sqrt() - 0.8 * nuclei).relu()
