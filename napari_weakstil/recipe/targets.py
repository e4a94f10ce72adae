"""What the encoder is to find in a picture: from published dots, or a teacher and weak labels."""

from collections.abc import Sequence
from dataclasses import dataclass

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
from napari_weakstil.recipe.kinds import CODES, KINDS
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
_HARD_GAIN = 12.0
_TILE_POINTS = points.POINTS_PER_TILE**2
# Shrunk pictures with few lymphocytes stand in for carcinoma with small nuclei.
_FEW_LYMPHOCYTES_SHARE, _MAX_SHRINK = 0.08, 1.35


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
    max_shrink: float = 1
    """How far it may be shrunk, past the usual zoom, before its cells pass for lymphocytes."""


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
    classes = np.eye(3)[patch.dots[:, 2] - 1]
    return Example(picture, patch.dots_um, classes, _as_picture(ground), None, _max_shrink(classes))


def anchored(maps: Tensor, first_maps: Tensor) -> Tensor:
    """The first teacher, which knows only dots, still tells lymphocytes from other stromal cells.

    A teacher that has learned from regions comes to give a whole region one class.
    """
    pair = [marking.NUCLEI.start + each - 1 for each in (Nucleus.LYMPHOCYTE, Nucleus.OTHER)]
    maps = maps.clone()
    maps[pair] = maps[pair].logsumexp(0) + first_maps[pair].log_softmax(0)
    return maps


def taught_example(weak: WeakPicture, maps: Tensor) -> Example:
    """The teacher's `maps` say where the nuclei are, and share with the labels what they are."""
    tissue = tissue_share(weak.picture)
    found = marking.marked_points(maps[None], torch.tensor(True), MarkRule())[0].numpy()
    nucleus_odds = np.array([kind.nuclei for kind in KINDS.values()])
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
        # The nuclei of tumors that mimic lymphocytes are as small as they come.
        1 if (weak.kinds == CODES["tumor"]).mean() > 0.5 else _max_shrink(classes),
    )


def drawing_odds(weak: Sequence[WeakPicture], taught: Sequence[Example]) -> NDArray[np.float64]:
    """Each kind gets its share. In that, small slides count more, as do the teacher's errors."""
    areas = np.array([np.bincount(each.kinds.ravel(), minlength=len(KINDS)) for each in weak])
    slides = np.array([each.slide for each in weak])
    hardness = np.array([[1 + _HARD_GAIN * (each.error or 0)] for each in taught])
    odds = areas * hardness / np.sqrt((slides[:, None] == slides) @ areas + _TILE_POINTS)
    shares = [kind.share for kind in KINDS.values()]
    return odds / odds.sum(0).clip(min=1) @ shares


def _max_shrink(classes: NDArray[np.floating]) -> float:
    return _MAX_SHRINK if classes[:, 0].sum() < _FEW_LYMPHOCYTES_SHARE * len(classes) else 1


def _corrected(thought: NDArray[np.float32], odds: NDArray[np.float64]) -> NDArray[np.float64]:
    # Doubt is for the classes that a label favors; the others must not grow by it.
    favored = odds > odds.min(-1, keepdims=True)
    product = (thought + _TEACHER_DOUBT * favored * odds / odds.max(-1, keepdims=True)) * odds
    corrected: NDArray[np.float64] = product / product.sum(-1, keepdims=True)
    return corrected


def _as_picture(shares: NDArray[np.floating]) -> Image.Image:
    return Image.fromarray((255 * shares).round().astype(np.uint8))
