"""Random crops of the training patches: turned, scaled, spliced and cut by glass."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.v2.functional import gaussian_blur

from napari_weakstil.training.bundled.datasets import LYMPHOCYTE, PATCH_MPP, DottedPatch
from napari_weakstil.training.bundled.randomness import chance, factor, smooth_field, uniform
from napari_weakstil.training.bundled.targets import DENSITIES, SHRINK, TARGET_MPP, target_maps

_CANVAS_PX = 512
_CANVAS_UM = _CANVAS_PX * PATCH_MPP
_FEW_LYMPHOCYTES_PER_MM2 = 400
_MAX_ZOOM, _MAX_STRETCH = 1.15, 1.12


class CropSampler:
    """Holds all patches on the device as one tall image, so a batch is one `grid_sample`."""

    def __init__(self, patches: Sequence[DottedPatch], device: torch.device) -> None:
        pixels = _stack([patch.pixels.transpose(2, 0, 1) for patch in patches], _CANVAS_PX)
        # Crops are coarser than the patches, and sampling alone would alias.
        self._pixels = gaussian_blur(pixels.to(device) / 255, [3, 3], [0.55, 0.55])
        targets = _stack([target_maps(patch) for patch in patches], _CANVAS_PX // SHRINK)
        self._targets = targets.to(device)
        sides_um = [min(patch.pixels.shape[:2]) * PATCH_MPP for patch in patches]
        self._sides_um = torch.tensor(sides_um, device=device)
        is_cold = [p.density_per_mm2(LYMPHOCYTE) < _FEW_LYMPHOCYTES_PER_MM2 for p in patches]
        self._is_cold = torch.tensor(is_cold, device=device)

    def sample(
        self, count: int, side_um: int, mpp: float, tumor_shrink: float
    ) -> tuple[Tensor, Tensor]:
        """Return pixels of 0 to 1 at `mpp` and their targets at `TARGET_MPP`.

        Patches with few lymphocytes are shrunk by up to `tumor_shrink`, to stand in for tumors
        whose cells are as small as lymphocytes.
        """
        indices = torch.randint(len(self._sides_um), (count,), device=self._pixels.device)
        aspect = factor(indices, _MAX_STRETCH).flatten(1)
        zoom = factor(indices, _MAX_ZOOM).flatten(1) * torch.cat([aspect, 1 / aspect], 1)
        shrink = tumor_shrink ** (uniform(indices, 0, 1) * chance(indices, 0.5)).flatten(1)
        zoom = zoom * torch.where(self._is_cold[indices, None], shrink, 1)
        angle = uniform(indices, 0, 2 * math.pi).flatten()
        rotation = torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1)
        linear = rotation.view(-1, 2, 2) * zoom[:, None] * side_um / 2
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


def _shrunk(mask: Tensor, targets: Tensor) -> Tensor:
    return functional.adaptive_avg_pool2d(mask, targets.shape[-1])


def _stack(images: list[np.ndarray], side_px: int) -> Tensor:
    padded = [
        np.pad(image, [(0, 0), *((0, side_px - size) for size in image.shape[1:])], "symmetric")
        for image in images
    ]
    return torch.from_numpy(np.concatenate(padded, axis=1))[None]
