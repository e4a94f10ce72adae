"""Changes to a picture that ought to leave its score alone, or else to leave it with none.

They share no code with those that the networks are trained on.
"""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageChops, ImageFilter
from skimage.color import hed_from_rgb, rgb_from_hed

from napari_weakstil.model.spec import TILE_UM
from napari_weakstil.recipe.datasets import PATCH_MPP

Perturbation = Callable[[Image.Image, float], tuple[Image.Image, float]]
"""From a picture and its µm/px to the same."""


def _rescaled(new_mpp: float) -> Perturbation:
    def rescale(picture: Image.Image, mpp: float) -> tuple[Image.Image, float]:
        width, height = (round(side * mpp / new_mpp) for side in picture.size)
        resized = picture.resize((width, height), Image.Resampling.LANCZOS)
        return resized, mpp * picture.width / width

    return rescale


def _rotated(picture: Image.Image, mpp: float) -> tuple[Image.Image, float]:
    return picture.transpose(Image.Transpose.ROTATE_90), mpp


def _saved_as_jpeg(picture: Image.Image, mpp: float) -> tuple[Image.Image, float]:
    file = io.BytesIO()
    picture.save(file, "JPEG", quality=70)
    return Image.open(file), mpp


def _restained(hematoxylin_gain: float, eosin_gain: float) -> Perturbation:
    def restain(picture: Image.Image, mpp: float) -> tuple[Image.Image, float]:
        density = -np.log(np.maximum(np.asarray(picture), 1) / 255)
        density = density @ hed_from_rgb * (hematoxylin_gain, eosin_gain, 1) @ rgb_from_hed
        return Image.fromarray((255 * np.exp(-density)).clip(0, 255).round().astype(np.uint8)), mpp

    return restain


def _half_glass(picture: Image.Image, mpp: float) -> tuple[Image.Image, float]:
    """The same tissue, in strips that each fill the left half of a column of tiles."""
    tile_px = round(TILE_UM / mpp)
    starts = range(0, picture.width, tile_px // 2)
    spread = Image.new("RGB", (len(starts) * tile_px, picture.height), (242, 241, 243))
    for column, start in enumerate(starts):
        end = min(start + tile_px // 2, picture.width)
        spread.paste(picture.crop((start, 0, end, picture.height)), (column * tile_px, 0))
    return spread, mpp


PERTURBATIONS: dict[str, Perturbation] = {
    "Resampled to 0.25 µm/px": _rescaled(0.25),
    "Resampled to 1.3 µm/px": _rescaled(1.3),
    "Rotated by 90°": _rotated,
    "Saved as JPEG, quality 70": _saved_as_jpeg,
    "Hematoxylin +25%, eosin −20%": _restained(1.25, 0.8),
    "Hematoxylin −20%, eosin +25%": _restained(0.8, 1.25),
    "Cut so that every tile is half glass": _half_glass,
}


Spoiling = Callable[[Image.Image], Image.Image]
"""Of a picture at `PATCH_MPP`."""


def _blurred(sigma_um: float) -> Spoiling:
    return lambda picture: picture.filter(ImageFilter.GaussianBlur(sigma_um / PATCH_MPP))


def _dimmed(brightness: float) -> Spoiling:
    return lambda picture: picture.point(lambda value: value * brightness)


def _faded(dye_left: float) -> Spoiling:
    return lambda picture: picture.point(lambda value: 255 * (value / 255) ** dye_left)


def _inked(rgb: tuple[int, int, int]) -> Spoiling:
    return lambda picture: ImageChops.multiply(picture, Image.new("RGB", picture.size, rgb))


def _folded(picture: Image.Image) -> Image.Image:
    """Three layers over the middle half."""
    layers = ImageChops.multiply(picture, picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    layers = ImageChops.multiply(layers, ImageChops.offset(picture, 150, 90))
    band = picture.width // 4, 0, picture.width * 3 // 4, picture.height
    folded = picture.copy()
    folded.paste(layers.crop(band), band)
    return folded


SPOILINGS: dict[str, Spoiling] = {
    **{f"Blurred by {sigma:g} µm": _blurred(sigma) for sigma in (0.5, 1, 1.5, 2, 6)},
    **{f"At {share:.0%} brightness": _dimmed(share) for share in (0.8, 0.65, 0.5, 0.2)},
    **{f"Faded to {share:.0%} of its dye": _faded(share) for share in (0.6, 0.4, 0.25, 0.1)},
    "Under a faint blue tint": _inked((215, 225, 255)),
    "Under blue pen": _inked((50, 90, 220)),
    "Under green pen": _inked((40, 170, 90)),
    "Under red pen": _inked((230, 50, 60)),
    "Under black pen": _inked((35, 35, 35)),
    "Half folded": _folded,
}
