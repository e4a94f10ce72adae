"""What the encoder is to find in a picture: from published dots, or a teacher and weak labels."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage
from torch import Tensor
from torch.nn import functional

from napari_weakstil.model import marking, points
from napari_weakstil.model.points import POINT_UM, Ground, Nucleus
from napari_weakstil.model.rules import MarkRule
from napari_weakstil.recipe.datasets import PATCH_MPP, DottedPatch
from napari_weakstil.recipe.kinds import KINDS
from napari_weakstil.recipe.pyknosis import pyknotic_pixels
from napari_weakstil.recipe.weak_labels import WeakPicture
from napari_weakstil.slide.tissue import TISSUE_MPP, tissue_mask
from napari_weakstil.slide.tissue_rule import TissueRule

_NEST_SIGMA_UM = 7.0
_TUMOR_REACH_UM = 12.0
# Tumor cells are about twice the size of the others, so each speaks for more area.
_TUMOR_VOTE = 2.0
# However sure the teacher is, a label can overrule it.
_TEACHER_DOUBT = 0.03
# So that a picture with a handful of nuclei does not pass for a hard one.
_FEW_NUCLEI = 30


@dataclass(frozen=True, eq=False)
class Example:
    picture: Image.Image
    """At `PATCH_MPP`."""
    dots_um: NDArray[np.float64]
    """One x, y a nucleus."""
    classes: NDArray[np.floating]
    """For each nucleus, the probabilities of lymphocyte, tumor cell and other."""
    ground: Image.Image
    """Tumor, stroma and other as red, green and blue, at `POINT_UM`. Glass is black."""
    error: float | None = None
    """How far a label had to correct the teacher, from 0 to 1. None for published dots."""
    is_mimic: bool = False
    """Its tumor cells may be as small as they come."""


def tissue_share(picture: Image.Image) -> NDArray[np.float32]:
    """For each point."""
    coarse = np.array(picture.reduce(round(TISSUE_MPP / PATCH_MPP)), np.float32)
    mask = tissue_mask(torch.from_numpy(coarse).permute(2, 0, 1)[None].contiguous(), TissueRule())
    return functional.avg_pool2d(mask.float(), 2, ceil_mode=True)[0].numpy()


def dotted_example(patch: DottedPatch) -> Example:
    """Neighbors vote on what is tumor, so a lone lymphocyte inside a nest is not stromal."""
    picture = Image.fromarray(patch.pixels)
    tissue = tissue_share(picture)
    counts = np.zeros((3, *tissue.shape), np.float32)
    rows, columns = (patch.dots_um[:, ::-1] // POINT_UM).astype(int).T
    np.add.at(counts, (patch.dots[:, 2] - 1, rows, columns), 1)

    votes = ndimage.gaussian_filter(counts, _NEST_SIGMA_UM / POINT_UM, axes=(1, 2))
    index = Nucleus.TUMOR - 1
    wins_vote = _TUMOR_VOTE * votes[index] > votes.sum(0) - votes[index]
    distance_um = ndimage.distance_transform_edt(counts[index] == 0, sampling=POINT_UM)
    tumor = wins_vote & (distance_um <= _TUMOR_REACH_UM)
    ground = np.dstack([tumor, ~tumor, np.zeros_like(tumor)]) * tissue[..., None]
    return Example(picture, patch.dots_um, np.eye(3)[patch.dots[:, 2] - 1], _as_picture(ground))


def pyknotic_example(patch: DottedPatch, rng: np.random.Generator) -> Example:
    example = dotted_example(patch)
    tumor_mask = np.asarray(example.ground, np.float32)[..., Ground.TUMOR - 1] / np.float32(255)
    picture = Image.fromarray(pyknotic_pixels(patch, tumor_mask, rng))
    return replace(example, picture=picture, is_mimic=True)


def taught_example(weak: WeakPicture, maps: Tensor, infiltrate_gain: float = 1) -> Example:
    """The teacher's `maps` say where the nuclei are, and share with the labels what they are."""
    tissue = tissue_share(weak.picture)
    found = marking.marked_points(maps[None], torch.tensor(True), MarkRule())[0].numpy()
    nucleus_odds = np.array([kind.nuclei for kind in KINDS.values()])
    nucleus_odds[nucleus_odds[:, 0] >= 1, 0] *= infiltrate_gain
    ground_odds = np.array([kind.ground for kind in KINDS.values()])
    rows, columns = np.nonzero(points.nucleus_of(found) * (nucleus_odds[weak.kinds].sum(-1) > 0))
    thought, ground = (
        maps[part].softmax(0).permute(1, 2, 0).numpy() for part in (marking.NUCLEI, marking.GROUNDS)
    )
    thought = thought[rows, columns]
    classes = _corrected(thought, nucleus_odds[weak.kinds[rows, columns]])
    corrected = _corrected(ground, ground_odds[weak.kinds])
    count_error = np.abs(classes - thought)[:, 0].sum() / (len(classes) + _FEW_NUCLEI)
    stroma_error = (np.abs(corrected - ground)[..., Ground.STROMA - 1] * tissue).mean()
    return Example(
        weak.picture,
        points.positions_um(found[rows, columns], rows, columns),
        classes,
        _as_picture(corrected * tissue[..., None]),
        float(max(count_error, stroma_error)),
        is_mimic=True,
    )


def _corrected(thought: NDArray[np.float32], odds: NDArray[np.float64]) -> NDArray[np.float64]:
    # Doubt is for the classes that a label favors; the others must not grow by it.
    favored = odds > odds.min(-1, keepdims=True)
    product = (thought + _TEACHER_DOUBT * favored * odds / odds.max(-1, keepdims=True)) * odds
    corrected: NDArray[np.float64] = product / product.sum(-1, keepdims=True)
    return corrected


def _as_picture(shares: NDArray[np.floating]) -> Image.Image:
    return Image.fromarray((255 * shares).round().astype(np.uint8))
