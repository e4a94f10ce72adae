"""Random crops of the examples: turned, scaled, spliced and cut by glass."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

from napari_weakstil.model.points import POINT_UM
from napari_weakstil.recipe.datasets import PATCH_MPP
from napari_weakstil.recipe.randomness import chance, smooth_field, uniform
from napari_weakstil.recipe.targets import Example

CROP_UM = 128
"""And as many pixels."""
DOT_UM = 2

DOTS, GROUND, TAUGHT = slice(0, 3), slice(3, 6), slice(6, 7)
"""The channels of a crop's targets, at `DOT_UM`. The last is 1 where they come from a teacher."""

_MAX_ZOOM, _MAX_STRETCH = 1.2, 1.17
# Pictures with few lymphocytes are also shrunk, to stand in for carcinoma with small nuclei.
_FEW_LYMPHOCYTES_SHARE, _MAX_COLD_SHRINK = 0.08, 1.35


def sample_crops(
    examples: Sequence[Example], random: np.random.Generator, shrinks_mimics: bool = False
) -> tuple[Tensor, Tensor]:
    """One of each: pixels of 0 to 1, and their targets."""
    pixels, targets = zip(
        *(_crop(example, random, shrinks_mimics) for example in examples), strict=True
    )
    planes = torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2).contiguous()
    return planes / 255, torch.from_numpy(np.stack(targets))


def _random_view(
    picture: Image.Image, side_um: float, random: np.random.Generator
) -> NDArray[np.float64]:
    """The 2 × 3 map from µm in a crop to µm in `picture`. A crop spans about `side_um` of it."""
    first, second = (_rotation(angle) for angle in random.uniform(0, 2 * math.pi, 2))
    stretch = _MAX_STRETCH ** random.uniform(-1, 1)
    scales = np.array([stretch, random.choice([-1, 1]) / stretch]) * side_um / CROP_UM
    linear = first * scales @ second
    size_um = np.array(picture.size) * PATCH_MPP
    margin_um = np.minimum(0.42 * side_um, size_um / 2)
    center_um = random.uniform(margin_um, size_um - margin_um)
    return np.column_stack([linear, center_um - linear.sum(1) * CROP_UM / 2])


def splice(pixels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Paste blobs of one crop into another, so that a slide's look gives no cell's class away."""
    blobs = (smooth_field(pixels, 3) * 16).sigmoid() * chance(pixels, 0.5)
    return (
        torch.lerp(pixels, pixels.roll(1, 0), blobs),
        torch.lerp(targets, targets.roll(1, 0), _shrunk(blobs, targets).round()),
    )


def cut_by_glass(pixels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Replace part of some crops with holes, so that what is left lies as it would in fat."""
    glass = (smooth_field(pixels, 6) > uniform(pixels, -0.3, 1)) * chance(pixels, 0.12)
    return torch.lerp(pixels, torch.ones_like(pixels), glass), without(targets, glass)


def without(targets: Tensor, hidden: Tensor) -> Tensor:
    """Clear the targets under a mask that has the pixels' resolution."""
    return targets * (1 - _shrunk(hidden, targets).round())


def _crop(
    example: Example, random: np.random.Generator, shrinks_mimics: bool
) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    side_um = CROP_UM * _MAX_ZOOM ** random.uniform(-1, 1)
    if example.classes[:, 0].sum() < _FEW_LYMPHOCYTES_SHARE * len(example.classes):
        if shrinks_mimics or not example.is_mimic:
            side_um *= _MAX_COLD_SHRINK ** max(random.uniform(-1, 1), 0)
        else:
            # A mimic's cells are small already. Any smaller, and they are lymphocytes to any eye.
            side_um /= _MAX_ZOOM
    view = _random_view(example.picture, side_um, random)
    side = CROP_UM // DOT_UM
    targets = np.zeros((side, side, TAUGHT.stop), np.float32)
    targets[..., TAUGHT] = example.error is not None
    targets[..., GROUND] = (
        np.asarray(_warped(example.ground, POINT_UM, view, DOT_UM, "black")) / 255
    )

    # A nucleus whose center is outside gets no dot, or two tiles would both mark it.
    places = np.linalg.solve(view[:, :2], (example.dots_um - view[:, 2]).T).T / DOT_UM
    is_inside = ((places > 0) & (places < side)).all(1)
    places, classes = (places[is_inside] - 0.5).clip(0, side - 1.001), example.classes[is_inside]
    for step in ((0, 0), (0, 1), (1, 0), (1, 1)):
        corners = places.astype(int) + step
        shares = (1 - np.abs(places - corners)).prod(1, keepdims=True)
        np.add.at(targets[..., DOTS], (corners[:, 1], corners[:, 0]), shares * classes)
    # Turned at the scan's resolution and then halved, as scoring halves it.
    pixels = _warped(example.picture, PATCH_MPP, view, PATCH_MPP, "white").reduce(2)
    return np.asarray(pixels), targets.transpose(2, 0, 1)


def _warped(
    picture: Image.Image, mpp: float, view: NDArray[np.float64], new_mpp: float, fill: str
) -> Image.Image:
    side_px = round(CROP_UM / new_mpp)
    matrix = (view * (new_mpp, new_mpp, 1) / mpp).ravel().tolist()
    return picture.transform(
        (side_px, side_px),
        Image.Transform.AFFINE,
        matrix,
        Image.Resampling.BILINEAR,
        fillcolor=fill,
    )


def _rotation(angle: float) -> NDArray[np.float64]:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def _shrunk(mask: Tensor, targets: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(mask, targets.shape[-1])
