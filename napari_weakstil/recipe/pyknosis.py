"""Redraw a patch's tumor with small, dark nuclei, the guideline's chief mimic of lymphocytes.

Poorly fixed and ischemic tumors look so, and the real mimics have none. Each cell stays where
it was, which leaves spacing and cytoplasm to tell the tumor by.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.special import expit

from napari_weakstil.model.points import POINT_UM, Nucleus
from napari_weakstil.recipe.datasets import PATCH_MPP, DottedPatch

_Field = NDArray[np.float64]

# Optical densities in red, green and blue.
_HEMATOXYLIN, _EOSIN = np.array([0.95, 1.05, 0.5]), np.array([0.25, 0.6, 0.25])

_TUMOR_CELL_RADIUS_PX, _OTHER_CELL_RADIUS_PX = 13 / PATCH_MPP, 7 / PATCH_MPP
_TUMOR_PINCH = (1.3, 2.8)
# The other nuclei shrink a little too, or the look of a warp would give tumor away.
_OTHER_PINCH = (1.0, 1.6)
_NUCLEUS_RADIUS_PX = (2.1 / PATCH_MPP, 3.5 / PATCH_MPP)
_HALO_PX = 2 / PATCH_MPP
_HALO_CHANCE = 0.3


@dataclass(frozen=True)
class _Cells:
    """For each pixel, the cell of the nearest dot."""

    index: NDArray[np.intp]
    is_tumor: NDArray[np.bool_]
    offset_px: NDArray[np.int64]
    """y and x from that dot."""
    outwardness: _Field
    """0 at the dot, 1 at the cell's border and beyond."""

    @classmethod
    def of(cls, patch: DottedPatch) -> "_Cells":
        positions = np.stack(list(np.indices(patch.pixels.shape[:2])), -1)
        distances_px, nearest = KDTree(patch.dots[:, :2]).query(positions, 2)
        index = np.asarray(nearest)[..., 0]
        is_tumor = patch.dots[index, 2] == Nucleus.TUMOR
        reach_px = np.where(is_tumor, _TUMOR_CELL_RADIUS_PX, _OTHER_CELL_RADIUS_PX)
        offset_px = positions - patch.dots[index, :2]
        border_px = np.clip(np.mean(distances_px, -1), 1, reach_px)
        return cls(index, is_tumor, offset_px, (np.hypot(*offset_px.T).T / border_px).clip(0, 1))

    def factors(self, spread: float, rng: np.random.Generator) -> _Field:
        """One for each cell."""
        return rng.lognormal(0, spread, self.index.max() + 1)[self.index]


def pyknotic_pixels(
    patch: DottedPatch, tumor_mask: NDArray[np.float32], rng: np.random.Generator
) -> NDArray[np.uint8]:
    """The patch's dots and targets still hold. `tumor_mask` has a value for each point."""
    cells = _Cells.of(patch)
    density = _pinched(-np.log(np.maximum(patch.pixels, 5) / 255), cells, rng)
    inside_px = _depth_in_nucleus_px(density, cells, rng)
    height, width = inside_px.shape
    point_px = round(POINT_UM / PATCH_MPP)
    tumor = tumor_mask.repeat(point_px, 0).repeat(point_px, 1)[:height, :width]
    if tumor.any():
        cytoplasm = np.median(density[tumor > 0], 0) * rng.uniform(0.6, 1.1)
        cytoplasm += _EOSIN * max(0, rng.uniform(-0.5, 1))
        evenness = ndimage.gaussian_filter(tumor, 3) * rng.uniform(0, 0.6)
        density += evenness[..., None] * (cytoplasm - density)
    if rng.random() < _HALO_CHANCE:
        has_halo = cells.is_tumor & (cells.factors(1, rng) > rng.uniform(0.3, 2))
        halo = expit(inside_px + _HALO_PX) * expit(-1.5 * inside_px) * has_halo
        density *= 1 - 0.7 * halo[..., None]
    chromatin = expit(1.5 * inside_px) * cells.is_tumor * cells.factors(0.3, rng)
    density += chromatin[..., None] * rng.uniform(0.3, 1.1) * _HEMATOXYLIN
    pixels: NDArray[np.uint8] = (255 * np.exp(-density)).clip(0, 255).astype(np.uint8)
    return pixels


def _pinched(density: _Field, cells: _Cells, rng: np.random.Generator) -> _Field:
    """Draw each cell's middle towards its dot, and leave its border in place."""
    pinch = np.where(cells.is_tumor, rng.uniform(*_TUMOR_PINCH), rng.uniform(*_OTHER_PINCH))
    shift_px = np.moveaxis(cells.offset_px, -1, 0) * (
        pinch / (1 + (pinch - 1) * cells.outwardness) - 1
    )
    sources = np.indices(pinch.shape) + ndimage.gaussian_filter(shift_px, 1, axes=(1, 2))
    channels = np.moveaxis(density, -1, 0)
    return np.dstack(
        [ndimage.map_coordinates(c, sources, order=1, mode="mirror") for c in channels]
    )


def _depth_in_nucleus_px(density: _Field, cells: _Cells, rng: np.random.Generator) -> _Field:
    """Negative outside. A nucleus is a ragged ellipse that leans to where the real one is dark."""
    angle = rng.uniform(0, np.pi, cells.index.max() + 1)[cells.index]
    turned_px = cells.offset_px @ np.array([1, 1j]) * np.exp(1j * angle)
    stretch = cells.factors(0.22, rng)
    distance_px = np.hypot(turned_px.real * stretch, turned_px.imag / stretch)
    radius_px = rng.uniform(*_NUCLEUS_RADIUS_PX) * cells.factors(0.2, rng)
    rags = ndimage.gaussian_filter(rng.normal(size=angle.shape), 3)
    red = ndimage.gaussian_filter(density[..., 0], 1.2)
    darkness = (red - ndimage.gaussian_filter(red, 8)) / red.std()
    depth_px: _Field = radius_px - distance_px + 0.9 * rags / rags.std() + 1.2 * darkness
    return depth_px
