"""Paint H&E-like tissue from maps of where tissue, tumor and lymphocytes are."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops, ImageDraw, ImageFilter
from scipy import ndimage

from napari_weakstil.slide.base import Pixels

SCENE_MPP = 4.0
PAINT_MPP = 0.5

_ZOOM = round(SCENE_MPP / PAINT_MPP)
_GLASS_RGB = np.array([244, 243, 245])
# Optical densities of a full dose, in red, green and blue.
_HEMATOXYLIN = np.array([1.45, 2.05, 0.85])
_EOSIN = np.array([0.16, 1.05, 0.52])
_TEXTURE_PX = 1024


@dataclass(frozen=True)
class Scene:
    """Maps at `SCENE_MPP`."""

    tissue: NDArray[np.bool_]
    tumor: NDArray[np.bool_]
    lymphocytes_per_mm2: NDArray[np.float64]
    """Where there is stroma."""

    @property
    def stroma(self) -> NDArray[np.bool_]:
        return self.tissue & ~self.tumor


@dataclass(frozen=True)
class _Nucleus:
    spacing_um: float
    """Nuclei lie on a jittered grid of this pitch, so that few overlap."""
    length_um: float
    width_um: float
    dose: int
    rim_dose: int


_TUMOR_CELL = _Nucleus(13.5, length_um=11.0, width_um=8.5, dose=88, rim_dose=125)
_FIBROBLAST = _Nucleus(20.0, length_um=13.0, width_um=3.0, dose=135, rim_dose=135)
_LYMPHOCYTE = _Nucleus(8.5, length_um=4.9, width_um=4.6, dose=180, rim_dose=190)
_FIBROBLASTS_PER_MM2 = 700.0


def paint(scene: Scene, seed: int) -> Pixels:
    """Return RGB pixels at `PAINT_MPP`."""
    random = np.random.default_rng(seed)
    size = scene.tissue.shape[1] * _ZOOM, scene.tissue.shape[0] * _ZOOM
    tumor, tissue = _outline(scene.tumor, size), _outline(scene.tissue, size)
    # Without clefts between its fibers, stroma passes for the cytoplasm of a tumor.
    collagen = _texture(random, size, sigma_px=(2.0, 9.0), mean=105, spread=55)
    cytoplasm = _texture(random, size, sigma_px=(2.5, 2.5), mean=105, spread=13)
    eosin = Image.composite(cytoplasm, collagen, tumor)
    hematoxylin = tumor.point(lambda share: 9 + share // 9)

    canvas = ImageDraw.Draw(hematoxylin)
    _draw_nuclei(canvas, random, _TUMOR_CELL, np.where(scene.tumor, np.inf, 0), turn=np.pi)
    _draw_nuclei(canvas, random, _FIBROBLAST, scene.stroma * _FIBROBLASTS_PER_MM2, turn=0.3)
    _draw_nuclei(canvas, random, _LYMPHOCYTE, scene.stroma * scene.lymphocytes_per_mm2, turn=np.pi)
    chromatin = _texture(random, size, sigma_px=(1.0, 1.0), mean=220, spread=30)
    hematoxylin = ImageChops.multiply(hematoxylin, chromatin).filter(ImageFilter.BoxBlur(0.7))

    dose = np.linspace(0, 1, 256)
    density = dose[:, None, None] * _HEMATOXYLIN * 1.2 + dose[None, :, None] * _EOSIN
    palette: Pixels = (_GLASS_RGB * np.exp(-density)).astype(np.uint8)
    return palette[
        tuple(np.asarray(ImageChops.multiply(dye, tissue)) for dye in (hematoxylin, eosin))
    ]


def _outline(mask: NDArray[np.bool_], size: tuple[int, int]) -> Image.Image:
    soft = Image.fromarray(mask).convert("L").filter(ImageFilter.GaussianBlur(0.8))
    return soft.resize(size, Image.Resampling.BILINEAR).point(lambda v: (v - 128) * 8 + 128)


def _texture(
    random: np.random.Generator,
    size: tuple[int, int],
    sigma_px: tuple[float, float],
    mean: float,
    spread: float,
) -> Image.Image:
    noise = random.standard_normal((_TEXTURE_PX, _TEXTURE_PX), np.float32)
    noise = ndimage.gaussian_filter(noise, sigma_px, mode="wrap")
    patch = (mean + spread * noise / noise.std()).clip(0, 255).astype(np.uint8)
    width, height = size
    repeats = height // _TEXTURE_PX + 1, width // _TEXTURE_PX + 1
    return Image.fromarray(np.tile(patch, repeats)[:height, :width])


def _draw_nuclei(
    canvas: ImageDraw.ImageDraw,
    random: np.random.Generator,
    nucleus: _Nucleus,
    per_mm2: NDArray[np.floating],
    turn: float,
) -> None:
    """`turn` is how far, in radians, a nucleus may lie from the fibers' direction."""
    rows, columns = (np.array(per_mm2.shape) * SCENE_MPP // nucleus.spacing_um).astype(int)
    row, column = np.indices((rows, columns)).reshape(2, -1)
    sites = np.stack([column + row % 2 / 2 + 0.25, row + 0.5], 1)
    centers_um = (sites + random.uniform(-0.24, 0.24, sites.shape)) * nucleus.spacing_um
    x, y = (centers_um // SCENE_MPP).astype(int).T
    occupancy = per_mm2[y, x] * (nucleus.spacing_um / 1000) ** 2
    centers_um = centers_um[random.random(len(sites)) < occupancy]

    count = len(centers_um)
    around = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = (nucleus.length_um * np.cos(around) + 1j * nucleus.width_um * np.sin(around)) / 2
    pose = random.uniform(0.85, 1.15, count) * np.exp(1j * random.uniform(-turn, turn, count))
    outlines = (ring * pose[:, None] + (centers_um @ [1, 1j])[:, None]) / PAINT_MPP
    shades = random.uniform(0.85, 1.12, count)
    for outline, shade in zip(outlines.view(float).tolist(), shades.tolist(), strict=True):
        canvas.polygon(outline, int(nucleus.dose * shade), int(nucleus.rim_dose * shade))
