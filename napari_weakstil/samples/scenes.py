"""The layouts of the generated slides."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_weakstil.model.spec import TILE_UM
from napari_weakstil.samples.painter import SCENE_MPP, Scene

TILE_SCENE_PX = round(TILE_UM / SCENE_MPP)
WIDTH_UM, HEIGHT_UM = 10 * TILE_UM, 8 * TILE_UM

SPARSE_PER_MM2, DENSE_PER_MM2 = 200.0, 7000.0
INFLAMED_PER_MM2 = 3500.0

_SHAPE = round(HEIGHT_UM / SCENE_MPP), round(WIDTH_UM / SCENE_MPP)


def graded_tumor() -> Scene:
    """Nests in stroma whose lymphocytes rise from sparse on the left to dense on the right."""
    radius = _radius(seed=1)
    rise = np.clip(np.linspace(-0.5, 1.35, _SHAPE[1]), 0, 1) ** 1.5
    density = np.broadcast_to(SPARSE_PER_MM2 + (DENSE_PER_MM2 - SPARSE_PER_MM2) * rise, _SHAPE)
    nests = (_blobs(_SHAPE, size_um=45, seed=2) > 0.35) & (radius < 0.8)
    return Scene(radius < 0.96, nests, density)


def solid_tumor() -> Scene:
    """Sheets of tumor, and little stroma that is all equally inflamed."""
    tissue = _radius(seed=3) < 0.96
    sheets = _blobs(_SHAPE, size_um=330, seed=4) > -0.72
    return Scene(tissue, sheets & tissue, np.full(_SHAPE, INFLAMED_PER_MM2))


def needle_cores() -> Scene:
    """Strips of tumor with no lymphocytes, so narrow that most tiles are part glass."""
    y_um, x_um = np.indices(_SHAPE) * SCENE_MPP
    across_um = (y_um + 0.1 * x_um + 18 * _blobs(_SHAPE, size_um=120, seed=5)) % 700
    tissue = (np.abs(across_um - 420) < 190) & (_radius(seed=6) < 1.05)
    nests = _blobs(_SHAPE, size_um=40, seed=7) > 0.6
    return Scene(tissue, nests & tissue, np.zeros(_SHAPE))


def training_bags(densities_per_mm2: NDArray[np.float64], tiles_per_bag: int) -> Scene:
    """One row of tiles for each density, with no glass anywhere."""
    shape = len(densities_per_mm2) * TILE_SCENE_PX, tiles_per_bag * TILE_SCENE_PX
    density = np.broadcast_to(densities_per_mm2.repeat(TILE_SCENE_PX)[:, None], shape)
    return Scene(np.ones(shape, bool), _blobs(shape, size_um=40, seed=8) > 0.6, density)


def _radius(seed: int) -> NDArray[np.float64]:
    """0 at the center and about 1 at the slide's border, with a wavy outline."""
    y, x = (np.linspace(-1, 1, size) for size in _SHAPE)
    radius: NDArray[np.float64] = np.hypot(y[:, None], x) + 0.025 * _blobs(_SHAPE, 110, seed)
    return radius


def _blobs(shape: tuple[int, int], size_um: float, seed: int) -> NDArray[np.float64]:
    noise = np.random.default_rng(seed).standard_normal(shape)
    smooth: NDArray[np.float64] = ndimage.gaussian_filter(noise, size_um / SCENE_MPP, mode="wrap")
    return (smooth - smooth.mean()) / smooth.std()
