"""The card's figures on held-out data. Each check takes every fold with the model that it made."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from PIL import Image
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching
from scipy.spatial.distance import cdist

from napari_weakstil.model.embedding import Flaw
from napari_weakstil.model.file import Model
from napari_weakstil.model.points import Nucleus
from napari_weakstil.recipe.datasets import PATCH_MPP, DottedPatch, SlidePicture
from napari_weakstil.recipe.examining import examine, formula_percent, in_a_row, percent_of
from napari_weakstil.recipe.folds import HoldOut
from napari_weakstil.recipe.perturbations import PERTURBATIONS, SPOILINGS
from napari_weakstil.scoring.findings import Findings

_MATCH_UM = 3.0
_INFLAMED_PER_MM2 = 1000
_BED_TILES = 12
_MIN_GROUP_TILES = 2
_RIM_UM = 4
_MIMIC_KINDS = "tumor", "loose", "cold", "blood", "neutrophils", "lymphoid"

Tested = Sequence[tuple[HoldOut, Model]]


@dataclass(frozen=True)
class Counted:
    """The nuclei of one class in one patch."""

    patient: str
    dotted: int
    marked: int
    matched: int
    """One to one, within 3 µm."""


def counted(model: Model, patch: DottedPatch, kind: Nucleus = Nucleus.LYMPHOCYTE) -> Counted:
    marks = examine(model.encoder, Image.fromarray(patch.pixels)).marks
    assert marks
    found = [each.positions_px[each.classes == kind] * PATCH_MPP for each in marks.batches()]
    marked_um = np.concatenate([np.empty((0, 2)), *found])
    dotted_um = patch.dots_um[patch.dots[:, 2] == kind]
    pairs = maximum_bipartite_matching(csr_array(cdist(marked_um, dotted_um) <= _MATCH_UM))
    return Counted(patch.patient, len(dotted_um), len(marked_um), int((pairs >= 0).sum()))


def mimics(tested: Tested) -> Iterator[tuple[str, str, int, float, bool]]:
    """For a slide's tiles of one kind, as one bed: kind, slide, tiles, formula, and if it shows."""
    for kind in _MIMIC_KINDS:
        for fold, model in tested:
            tiles = [each for each in fold.held_out.weak if each.whole_kind == kind]
            for slide, pictures in _by_slide(tiles).items():
                if len(pictures) >= _MIN_GROUP_TILES:
                    found = examine(model.encoder, in_a_row(pictures))
                    is_shown = percent_of(model, found) is not None
                    yield kind, slide, len(pictures), formula_percent(model, found), is_shown


def spoiled_shifts(tested: Tested) -> dict[str, list[float | None]]:
    """How far each inflamed patch moves, or None where it gets no score."""
    shifts = defaultdict(list)
    for fold, model in tested:
        for picture in _inflamed(fold):
            if (clean := percent_of(model, examine(model.encoder, picture))) is not None:
                for name, spoil in SPOILINGS.items():
                    percent = percent_of(model, examine(model.encoder, spoil(picture)))
                    shifts[name].append(None if percent is None else abs(percent - clean))
    return shifts


def slide_findings(
    tested: Tested, other_stains: bool, size_ratio: float = 1
) -> dict[str, Findings]:
    """Of each held-out slide's tiles, as one bed, at a pixel size `size_ratio` times too large."""
    found = {}
    for fold, model in tested:
        pictures = fold.held_out.other_stains if other_stains else fold.held_out.he_pictures
        for slide, tiles in _by_slide(pictures).items():
            row = in_a_row(tiles if size_ratio == 1 else tiles[::3])
            found[slide] = examine(model.encoder, row, PATCH_MPP * size_ratio).findings
    return found


def is_other_stain(findings: Findings) -> bool:
    return Flaw.OTHER_STAIN in findings.left_out.areas_mm2


def leaks(tested: Tested) -> Iterator[float]:
    """The points that an infiltrate 4 µm beyond the line adds to a cold patch, at a rim or hole."""
    shapes = shapely.box(0, 0, 150, 512), shapely.Point(230, 250).buffer(110)
    for fold, model in tested:
        cold = [p for p in fold.held_out.patches if p.density_per_mm2(Nucleus.LYMPHOCYTE) < 200]
        for patch, hot in zip(cold, _inflamed(fold), strict=False):
            clean, hot = in_a_row([Image.fromarray(patch.pixels)]), in_a_row([hot])
            for shape in shapes:
                mask = Image.fromarray(shapely.contains_xy(shape, *np.indices(clean.size)[::-1]))
                bed = shapely.box(0, 0, *clean.size) - shape.buffer(_RIM_UM / PATCH_MPP)
                before, after = (
                    percent_of(model, examine(model.encoder, picture, bed=bed))
                    for picture in (clean, Image.composite(hot, clean, mask))
                )
                if before is not None and after is not None:
                    yield after - before


def stability(tested: Tested, tiles: int = _BED_TILES) -> dict[str, list[float]]:
    """How far each perturbation moves the score of beds of held-out patches."""
    shifts = defaultdict(list)
    for fold, model in tested:
        pictures = [Image.fromarray(patch.pixels) for patch in fold.held_out.patches]
        for start in range(0, len(pictures) - tiles + 1, tiles):
            bed = in_a_row(pictures[start : start + tiles])
            if (before := percent_of(model, examine(model.encoder, bed))) is not None:
                for name, perturb in PERTURBATIONS.items():
                    found = examine(model.encoder, *perturb(bed, PATCH_MPP))
                    shifts[name].append(abs(formula_percent(model, found) - before))
    return shifts


def _inflamed(fold: HoldOut) -> list[Image.Image]:
    return [
        Image.fromarray(patch.pixels)
        for patch in fold.held_out.patches
        if patch.density_per_mm2(Nucleus.LYMPHOCYTE) > _INFLAMED_PER_MM2
    ]


def _by_slide(pictures: Sequence[SlidePicture]) -> dict[str, list[Image.Image]]:
    grouped = defaultdict(list)
    for each in pictures:
        grouped[each.slide].append(each.picture)
    return grouped
