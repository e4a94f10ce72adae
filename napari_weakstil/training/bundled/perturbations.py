"""Changes to a picture that ought to leave its score alone."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image
from skimage.color import hed_from_rgb, rgb_from_hed

from napari_weakstil.model.spec import TILE_UM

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
