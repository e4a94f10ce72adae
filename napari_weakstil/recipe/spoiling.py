"""Spoil parts of crops, from too little to matter to far past reading. Pixels run from 0 to 1.

Each function returns the spoiled crops and how unreadable they are, from 0 to 1.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from napari_weakstil.model.embedding import Flaw
from napari_weakstil.recipe.appearance import blurred, density_of, faded
from napari_weakstil.recipe.randomness import chance, factor, smooth_field, uniform

# From still readable to unreadable. The encoder is trained past the middle of each.
_BLUR_UM, _BRIGHTNESS, _DYE_LEFT, _INK_SHARE = (1.25, 1.7), (0.72, 0.56), (0.36, 0.22), (0.15, 0.35)

# The optical density in green below which tissue is glass to any eye.
_FAINTEST_DYE = 0.04

_INKS = torch.tensor([
    (0.1, 0.55, 0.35), (0.2, 0.7, 0.3), (0.1, 0.55, 0.6), (0.15, 0.25, 0.8), (0.15, 0.45, 0.85),
    (0.08, 0.1, 0.45), (0.12, 0.12, 0.14), (0.04, 0.04, 0.04), (0.85, 0.12, 0.15),
])  # fmt: skip


def spoiled(pixels: Tensor, flaw: Flaw) -> tuple[Tensor, Tensor]:
    """Return the crops and, for each pixel, whether it has the flaw."""
    whole, badness = _SPOILERS[flaw](pixels)
    where = _band(pixels) if flaw is Flaw.FOLDED else _part(pixels)
    return torch.lerp(pixels, whole, where), where * badness


def has_nuclei(pixels: Tensor) -> Tensor:
    """From 0 to 1 for each crop. Only hematoxylin takes much red light."""
    return _ramp((pixels[:, :1] < 0.6).float().mean((2, 3), keepdim=True), 0.005, 0.03)


def _out_of_focus(pixels: Tensor) -> tuple[Tensor, Tensor]:
    sigma_um = 1.0 * 9 ** uniform(pixels, 0, 1) ** 2
    return blurred(pixels, sigma_um), _ramp(sigma_um, *_BLUR_UM)


def _under_pen(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Most ink tints what lies under it; some covers it."""
    ink = _INKS[torch.randint(len(_INKS), (len(pixels),)), :, None, None]
    ink = (ink * factor(pixels, 1.35, channels=3)).clamp(max=1)
    inked = torch.lerp(pixels * ink, ink * 0.85, chance(pixels, 0.4))
    share = uniform(pixels, 0.05, 1.3)
    streaky = (share * (1 + 0.15 * smooth_field(pixels, 8) * chance(pixels, 0.5))).clamp(0, 1)
    return torch.lerp(pixels, inked, streaky), _ramp(share, *_INK_SHARE)


def _folded(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Two or three layers, of which the upper may be out of focus."""
    density = density_of(pixels / 0.95).relu()
    upper = density.flip(2) + density.mT.flip(3) * chance(pixels, 0.65)
    upper = torch.lerp(upper, density * uniform(pixels, 1.2, 2.2), chance(pixels, 0.15))
    upper = blurred(upper, uniform(pixels, -2.5, 2.5))
    return pixels * (-upper).exp(), _ramp(upper.mean((1, 2, 3), keepdim=True), 0.12, 0.3)


def _too_dark(pixels: Tensor) -> tuple[Tensor, Tensor]:
    brightness = uniform(pixels, 0.05, 0.95)
    return pixels * brightness, _ramp(brightness, *_BRIGHTNESS)


def _too_faded(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Healthy collagen can be as pale as faded collagen, so it takes nuclei to tell, or a ghost."""
    dye_left = 0.6 * 0.14 ** uniform(pixels, 0, 1)
    glass = uniform(pixels, 0.93, 1)
    clear = (pixels / glass).clamp(max=1)
    dye = density_of(clear)[:, 1:2].mean((2, 3), keepdim=True).clamp(min=_FAINTEST_DYE)
    dye_left = torch.maximum(dye_left, _FAINTEST_DYE / dye)
    is_ghost = _ramp(dye * dye_left, 0.07, 0.04)
    badness = _ramp(dye_left, *_DYE_LEFT) * torch.maximum(has_nuclei(clear), is_ghost)
    return faded(clear, dye_left) * glass, badness


def _ramp(value: Tensor, start: float, end: float) -> Tensor:
    return ((value - start) / (end - start)).clamp(0, 1)


def _across(pixels: Tensor) -> Tensor:
    """The distance from a straight or wavy line, in half crops."""
    ramp = torch.linspace(-1, 1, pixels.shape[-1])
    direction = uniform(pixels, 0, 2 * math.pi)
    distance = direction.cos() * ramp + direction.sin() * ramp[:, None] + uniform(pixels, -0.8, 0.8)
    return distance + 0.15 * chance(pixels, 0.6) * smooth_field(pixels, 4)


def _band(pixels: Tensor) -> Tensor:
    return (40 * (0.15 * 10 ** uniform(pixels, 0, 1) - _across(pixels).abs())).sigmoid()


def _part(pixels: Tensor) -> Tensor:
    half = (_across(pixels) * 8 * 10 ** uniform(pixels, 0, 1)).sigmoid()
    return torch.maximum(
        torch.lerp(half, _band(pixels), chance(pixels, 0.25)), chance(pixels, 0.55)
    )


_SPOILERS: dict[Flaw, Callable[[Tensor], tuple[Tensor, Tensor]]] = {
    Flaw.OUT_OF_FOCUS: _out_of_focus,
    Flaw.UNDER_PEN: _under_pen,
    Flaw.FOLDED: _folded,
    Flaw.TOO_DARK: _too_dark,
    Flaw.TOO_FADED: _too_faded,
}
