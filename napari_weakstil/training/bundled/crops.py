"""Random crops of the training patches: turned, scaled, spliced and cut by glass."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2.functional import gaussian_blur

from napari_weakstil.training.bundled.datasets import LYMPHOCYTE, PATCH_MPP, DottedPatch
from napari_weakstil.training.bundled.pyknosis import pyknotic_pixels
from napari_weakstil.training.bundled.randomness import chance, factor, smooth_field, uniform
from napari_weakstil.training.bundled.targets import (
    DENSITIES,
    SHRINK,
    TARGET_MPP,
    TUMOR,
    target_maps,
)

_CANVAS_PX = 512
_CANVAS_UM = _CANVAS_PX * PATCH_MPP
_MAX_ZOOM, _MAX_STRETCH = 1.15, 1.12
_PYKNOTIC_SHARE = 0.25
# Patches with few lymphocytes are shrunk the most, to stand in for tumors of small cells. The
# others are shrunk too, or any sheet of small crowded nuclei would be taken for such a tumor.
_FEW_LYMPHOCYTES_PER_MM2 = 400
_MAX_COLD_SHRINK, _MAX_HOT_SHRINK = 1.4, 1.1


class CropSampler:
    """Holds all patches, then their pyknotic twins, as one tall image on the device.

    A batch is then one `grid_sample`.
    """

    def __init__(self, patches: Sequence[DottedPatch], seed: int, device: torch.device) -> None:
        rng, targets = np.random.default_rng(seed), [target_maps(patch) for patch in patches]
        pictures = [patch.pixels for patch in patches] + [
            pyknotic_pixels(patch, maps[TUMOR][0], rng)
            for patch, maps in zip(patches, targets, strict=True)
        ]
        pixels = _stack([picture.transpose(2, 0, 1) for picture in pictures], _CANVAS_PX)
        # Crops are coarser than the patches, and sampling alone would alias.
        self._pixels = gaussian_blur(pixels.to(device) / 255, [3, 3], [0.55, 0.55])
        self._targets = _stack(targets * 2, _CANVAS_PX // SHRINK).to(device)
        sides_um = [min(picture.shape[:2]) * PATCH_MPP for picture in pictures]
        self._sides_um = torch.tensor(sides_um, device=device)

        densities = torch.tensor([p.density_per_mm2(LYMPHOCYTE) for p in patches], device=device)
        is_cold = densities < _FEW_LYMPHOCYTES_PER_MM2
        shrinks = torch.where(is_cold, _MAX_COLD_SHRINK, _MAX_HOT_SHRINK)
        # Shrunk as well, pyknotic tumor could not be told from lymphocytes at all.
        self._max_shrinks = torch.cat([shrinks, torch.ones_like(shrinks)])

    def sample(self, count: int, side_um: int, mpp: float) -> tuple[Tensor, Tensor]:
        """Return pixels of 0 to 1 at `mpp` and their targets at `TARGET_MPP`."""
        patch_count = len(self._sides_um) // 2
        indices = torch.randint(patch_count, (count,), device=self._pixels.device)
        indices += patch_count * chance(indices, _PYKNOTIC_SHARE).flatten().long()
        aspect = factor(indices, _MAX_STRETCH).flatten(1)
        zoom = factor(indices, _MAX_ZOOM).flatten(1) * torch.cat([aspect, 1 / aspect], 1)
        shrinking = (uniform(indices, 0, 1) * chance(indices, 0.5)).flatten(1)
        zoom = zoom * self._max_shrinks[indices, None] ** shrinking
        linear = (_rotations(indices) * zoom[:, None]) @ _rotations(indices) * side_um / 2
        # Centers range over a patch and its mirror images, which also flips it.
        center_um = uniform(indices, 0, 2, channels=2)[..., 0] * self._sides_um[indices, None, None]
        transform = torch.cat([linear, center_um], 2)

        pixels = self._warp(self._pixels, indices, transform, round(side_um / mpp))
        targets = self._warp(self._targets, indices, transform, round(side_um / TARGET_MPP))
        targets[:, DENSITIES] *= zoom.prod(1).view(-1, 1, 1, 1)
        return pixels, targets

    def _warp(self, atlas: Tensor, indices: Tensor, transform: Tensor, side_px: int) -> Tensor:
        count = len(indices)
        at_um = functional.affine_grid(transform, [count, 1, side_px, side_px], align_corners=False)
        side_um = self._sides_um[indices].view(-1, 1, 1, 1)
        mirrored_um = side_um - (at_um.remainder(2 * side_um) - side_um).abs()
        x, y = (mirrored_um.clamp(min=TARGET_MPP / 2) / _CANVAS_UM).unbind(-1)
        y = (y + indices.view(-1, 1, 1)) / len(self._sides_um)
        grid = torch.stack([x, y], -1).view(1, -1, side_px, 2) * 2 - 1
        warped = functional.grid_sample(atlas, grid, align_corners=False)
        return warped.view(-1, count, side_px, side_px).transpose(0, 1).contiguous()


def splice(pixels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Paste blobs of one crop into another, so that a patient's look gives no cell's class away."""
    blobs = (smooth_field(pixels, 3) * 12).sigmoid() * chance(pixels, 0.5)
    return (
        torch.lerp(pixels, pixels.roll(1, 0), blobs),
        torch.lerp(targets, targets.roll(1, 0), _shrunk(blobs, targets)),
    )


def cut_by_glass(pixels: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
    """Replace part of some crops with glass: straight and wavy edges, and holes like fat."""
    ramp = torch.linspace(-1, 1, pixels.shape[-1], device=pixels.device)
    direction = uniform(pixels, 0, 2 * math.pi)
    distance = direction.cos() * ramp + direction.sin() * ramp[:, None] + uniform(pixels, -0.8, 0.8)
    edge = distance + 0.2 * chance(pixels, 0.6) * smooth_field(pixels, 5) > 0
    holes = smooth_field(pixels, 6) > uniform(pixels, -0.2, 1)
    glass = torch.maximum(edge * chance(pixels, 0.2), holes * chance(pixels, 0.1))
    return torch.lerp(pixels, torch.ones_like(pixels), glass), without(targets, glass)


def without(targets: Tensor, hidden: Tensor) -> Tensor:
    """Clear the targets under a mask that has the pixels' resolution."""
    return targets * (1 - _shrunk(hidden, targets))


def _rotations(batch: Tensor) -> Tensor:
    angle = uniform(batch, 0, 2 * math.pi).flatten()
    return torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1).view(-1, 2, 2)


def _shrunk(mask: Tensor, targets: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(mask, targets.shape[-1])


def _stack(images: list[np.ndarray], side_px: int) -> Tensor:
    padded = [
        np.pad(image, [(0, 0), *((0, side_px - size) for size in image.shape[1:])], "symmetric")
        for image in images
    ]
    return torch.from_numpy(np.concatenate(padded, axis=1))[None]
