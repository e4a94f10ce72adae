"""Train the inspector on real tissue that is spoiled, restained and rescaled at random."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor
from torch.nn import functional

from napari_weakstil.model.embedding import SIZE_RATIOS, SPOILING_FLAWS
from napari_weakstil.model.inspector import Inspector, InspectorMaps
from napari_weakstil.model.points import POINT_UM
from napari_weakstil.recipe import appearance, other_stains
from napari_weakstil.recipe.crops import CROP_UM
from napari_weakstil.recipe.datasets import PATCH_MPP, SlidePicture
from napari_weakstil.recipe.randomness import chance, factor, seeded, smooth_field, uniform
from napari_weakstil.recipe.spoiling import has_nuclei, spoiled
from napari_weakstil.recipe.targets import tissue_share

# How many crops of a step are of each sort. The rest are left as they are.
_CROPS, _REAL_STAINS, _DRAWN_STAINS, _UNUSUAL, _SOFT = 36, 2, 3, 2, 5
# In the order of `SPOILING_FLAWS`. Folds are the hardest to tell from dense, dark tissue.
_FLAWED = 3, 2, 4, 2, 2
_SIZE_ODDS = (0.08, 0.2, 0.46, 0.2, 0.06)
_SIZE_JITTER = 1.2
_LEARNING_RATE = 6e-3
# The tissue rule knows H&E alone, so on other stains whatever is darker than this is tissue too.
_STAINED_GRAY = 205


@dataclass(frozen=True)
class _Source:
    picture: Image.Image
    tissue: Image.Image


def fit_inspector(
    he_pictures: Sequence[SlidePicture],
    other_pictures: Sequence[SlidePicture],
    steps: int,
    seed: int,
    on_step: Callable[[], object] = lambda: None,
) -> dict[str, Tensor]:
    rng = seeded(seed)
    he = [_source(each.picture, 0) for each in he_pictures]
    others = [_source(each.picture, _STAINED_GRAY) for each in other_pictures]
    sizes = Counter(each.slide for each in he_pictures)
    odds = [sizes[each.slide] ** -0.5 for each in he_pictures]
    inspector = Inspector().train()
    optimizer = torch.optim.AdamW(inspector.parameters(), weight_decay=0.03, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, steps, pct_start=0.1)
    for _ in range(steps):
        sources = random.choices(others, k=_REAL_STAINS)
        sources += random.choices(he, odds, k=_CROPS - _REAL_STAINS)
        pixels, wanted = _batch(sources, rng)
        optimizer.zero_grad()
        _loss(inspector(255 * pixels), wanted).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
        on_step()
    return inspector.state_dict()


def _source(picture: Image.Image, stained_gray: float) -> _Source:
    gray = np.asarray(picture.convert("L").reduce(round(POINT_UM / PATCH_MPP)))
    tissue = np.maximum(tissue_share(picture), gray < stained_gray)
    return _Source(picture, Image.fromarray((255 * tissue).astype(np.uint8)))


def _batch(sources: list[_Source], rng: np.random.Generator) -> tuple[Tensor, InspectorMaps]:
    """The maps hold probabilities."""
    size_index = rng.choice(len(SIZE_RATIOS), _CROPS, p=_SIZE_ODDS)
    # Enlarged tissue is soft and shrunk tissue dense, which would only muddle the flaws.
    size_index[_REAL_STAINS + _DRAWN_STAINS :][: sum(_FLAWED)] = SIZE_RATIOS.index(1)
    crops = [_crop(each, SIZE_RATIOS[i], rng) for each, i in zip(sources, size_index, strict=True)]
    layers = torch.from_numpy(np.stack(crops)).permute(0, 3, 1, 2).contiguous() / 255
    pixels, tissue = layers[:, :3], layers[:, 3:]
    # Without nuclei there is no telling the size.
    size = torch.eye(len(SIZE_RATIOS))[size_index.tolist()][..., None, None]
    size = torch.lerp(torch.tensor(_SIZE_ODDS)[:, None, None], size, has_nuclei(pixels))
    drawn = slice(_REAL_STAINS, _REAL_STAINS + _DRAWN_STAINS)
    pixels[drawn] = other_stains.as_other_stain(pixels[drawn])
    for redraw in (other_stains.with_saffron, other_stains.in_violet):
        some_he = rng.integers(drawn.stop, _CROPS, _UNUSUAL).tolist()
        pixels[some_he] = redraw(pixels[some_he])
    is_glass = (smooth_field(pixels, 2) > uniform(pixels, -1.5, 0.5)) * chance(pixels, 0.15)
    pixels, tissue = torch.lerp(pixels, _glass(pixels), is_glass), tissue * (1 - is_glass)
    restained = appearance.restain(pixels, functional.avg_pool2d(tissue, 4), 0.6)
    pixels = torch.lerp(pixels, restained, chance(pixels, 0.7))

    flaws = pixels.new_zeros(_CROPS, len(SPOILING_FLAWS), CROP_UM // 32, CROP_UM // 32)
    some = drawn
    for index, flaw in enumerate(SPOILING_FLAWS):
        some = slice(some.stop, some.stop + _FLAWED[index])
        pixels[some], where = spoiled(pixels[some], flaw)
        # A third of a square is enough to spoil it.
        share = (3 * functional.avg_pool2d(where, 32)).minimum(functional.max_pool2d(where, 32))
        flaws[some, index : index + 1] = share
    # Spoiled crops say nothing of size, since theirs was not drawn.
    size[drawn.stop : some.stop] = 0
    # Soft focus is no flaw, nor a sign of size.
    soft = slice(some.stop, some.stop + _SOFT)
    pixels[soft] = appearance.blurred(pixels[soft], uniform(pixels[soft], 0.5, 1.2))
    # Beyond a picture's border, tiles are white.
    is_white = (smooth_field(pixels, 2) > 0.3) * chance(pixels, 0.1)
    pixels, tissue = torch.maximum(pixels, is_white), tissue * (1 - is_white)
    order = torch.randperm(_CROPS)
    pixels[order] = appearance.rescan(pixels[order])

    other_stain = (torch.arange(_CROPS) < drawn.stop).float()[:, None, None, None]
    return pixels, InspectorMaps(functional.avg_pool2d(tissue, 8), flaws, other_stain, size)


def _glass(pixels: Tensor) -> Tensor:
    """Tinted, uneven and speckled, which faded tissue must not be taken for, nor it for that."""
    tint = uniform(pixels, 0.86, 0.99) * factor(pixels, 1.02, channels=3)
    uneven = smooth_field(pixels, 3) * uniform(pixels, 0, 0.015)
    grain = smooth_field(pixels, random.randint(20, 80))
    specks = (grain - uniform(pixels, 0.5, 2)).relu() * uniform(pixels, -0.03, 0.1).relu()
    return (tint + uneven + grain * uniform(pixels, 0, 0.008) - specks).clamp(max=1)


def _crop(source: _Source, size_ratio: float, rng: np.random.Generator) -> NDArray[np.uint8]:
    """Red, green, blue and tissue. A picture that is too small for it is mirrored."""
    span_px = CROP_UM / PATCH_MPP / size_ratio * _SIZE_JITTER ** rng.uniform(-1, 1)
    size_px = np.array(source.picture.size)
    taken_px = np.minimum(span_px, size_px - 1)
    corner = rng.uniform(0, size_px - 1 - taken_px)
    box = np.concatenate([corner, corner + taken_px])
    width, height = np.round(taken_px / span_px * CROP_UM).astype(int).tolist()
    method = Image.Resampling.BICUBIC if size_ratio > 1 else Image.Resampling.HAMMING
    layers = np.dstack([
        np.asarray(each.resize((width, height), method, (*box * np.tile(each.size / size_px, 2),)))
        for each in (source.picture, source.tissue)
    ])  # fmt: skip
    layers = np.pad(layers, [(0, CROP_UM - height), (0, CROP_UM - width), (0, 0)], "symmetric")
    return np.rot90(layers[:: rng.choice([-1, 1])], int(rng.integers(4)))


def _loss(found: InspectorMaps, wanted: InspectorMaps) -> Tensor:
    def binary(logits: Tensor, target: Tensor) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            logits, target.expand_as(logits), reduction="none"
        ).sum(1)

    by_square = binary(found.flaws, wanted.flaws) + binary(found.other_stain, wanted.other_stain)
    # With the odds added here, the network's own logits are the evidence alone.
    size = found.size + torch.tensor(_SIZE_ODDS).log()[:, None, None]
    by_square -= (wanted.size * size.log_softmax(1)).sum(1)
    weights = functional.avg_pool2d(wanted.tissue, 4)[:, 0]
    return (by_square * weights).mean() + binary(found.tissue, wanted.tissue).mean()
