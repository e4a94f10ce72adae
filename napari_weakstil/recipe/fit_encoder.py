"""Train the bundled encoder: on dots first, then also on what its own average finds elsewhere.

That teacher sees clean pictures, and the weak labels correct it. The network must find the same
in spoiled crops of them, most often in those where the teacher was most wrong.
"""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from napari_weakstil.model import marking
from napari_weakstil.model.devices import reduced_dtype
from napari_weakstil.model.networks import NucleusNetwork
from napari_weakstil.model.points import POINT_UM
from napari_weakstil.model.spec import EncoderSpec
from napari_weakstil.recipe import appearance, crops
from napari_weakstil.recipe.datasets import DottedPatch
from napari_weakstil.recipe.kinds import KINDS
from napari_weakstil.recipe.randomness import chance, seeded, uniform
from napari_weakstil.recipe.targets import Example, dotted_example, pyknotic_example, taught_example
from napari_weakstil.recipe.weak_labels import WeakPicture

_TYPICAL_PEAK_LOGIT = -2.5
_PEAK_SIGMA_UM = 1.7
# Against classing nuclei, and against mapping the ground.
_FINDING_WEIGHT = 10.0
# Blood, pus and necrosis are rare.
_GROUND_WEIGHTS = torch.tensor([1, 1, 2.5])[:, None, None]
_UNLABELLED_WEIGHT, _HARD_GAIN = 0.5, 12.0
_MIMICS, _INFILTRATES = ("tumor", "neutrophils", "blood", "loose"), ("inflamed", "mixed")


@dataclass(frozen=True)
class Recipe:
    """The defaults are the bundled encoder's first stage."""

    architecture: str = "tf_efficientnetv2_b0.in1k"
    stages: tuple[int, ...] = (1, 2, 3)
    steps: int = 9000
    crops_per_step: int = 15
    weak_crops: int = 7
    taught_weight: float = 0.25
    """Of a taught nucleus against a dotted one. At 1, context decides and single nuclei suffer."""
    twinned_crops: int = 4
    """These are shown twice, spoiled differently, and must get the same maps."""
    consistency_weight: float = 3.0
    teaching_at: tuple[float, ...] = (0.1, 0.26, 0.46, 0.7)
    """The shares of the run at which the teacher labels the weak pictures anew."""
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    averaged_share: float = 0.04
    """The weights are averaged over about this share of the run."""
    stain_strength: float = 1.0
    seed: int = 0
    shrinks_mimics: bool = True
    mimic_gain: float = 1
    """How much more often the mimics that the teacher gets wrong are drawn."""
    pyknotic_odds: float = 0
    """Of a patch with its tumor redrawn, against the patch itself."""
    infiltrate_gain: float = 1
    """How much more often inflamed pictures are drawn, and their cells taken for lymphocytes."""

    @property
    def second_stage(self) -> "Recipe":
        """Spent on what the first still confuses: mimics, and crowded plasma cells."""
        return replace(
            self, steps=max(self.steps // 6, 800), teaching_at=(0,), learning_rate=1.2e-3,
            averaged_share=0.15, crops_per_step=16, weak_crops=9, twinned_crops=3,
            taught_weight=0.6, shrinks_mimics=False, mimic_gain=8, pyknotic_odds=0.6,
            infiltrate_gain=2,
        )  # fmt: skip

    @property
    def encoder_spec(self) -> EncoderSpec:
        return EncoderSpec(
            "m2c-nuclei", "nuclei", self.architecture, self.stages, input_px=256,
            max_mpp=appearance.COARSEST_MPP, licence="BSD-3-Clause",
        )  # fmt: skip


def fit_encoder(
    patches: Sequence[DottedPatch],
    weak: Sequence[WeakPicture],
    recipe: Recipe,
    start: dict[str, Tensor] | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> dict[str, Tensor]:
    """Return the averaged weights. Without `start`, it begins from ImageNet's."""
    rng = seeded(recipe.seed)
    network = NucleusNetwork(recipe.encoder_spec, pretrained=not start)
    network.get_parameter("output.bias").data[marking.PEAKS] = _TYPICAL_PEAK_LOGIT
    if start:
        network.load_strictly(start)
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    decay = 1 - 1 / (recipe.averaged_share * recipe.steps)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    teacher = average.eval().module
    assert isinstance(teacher, NucleusNetwork)
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=recipe.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, recipe.learning_rate, total_steps=recipe.steps, pct_start=0.05
    )
    dotted = [dotted_example(patch) for patch in patches]
    dotted_odds = np.array([1 + example.classes[:, 0].sum() / 120 for example in dotted])
    if recipe.pyknotic_odds:
        dotted += [pyknotic_example(patch, rng) for patch in patches]
        dotted_odds = np.concatenate([dotted_odds, recipe.pyknotic_odds * dotted_odds])
    taught: list[Example] = []
    for step in range(recipe.steps):
        if step in (round(share * recipe.steps) for share in recipe.teaching_at):
            taught = [
                taught_example(w, _teacher_maps(teacher, w, rng), recipe.infiltrate_gain)
                for w in weak
            ]
            taught_odds = _odds(weak, taught, recipe)
        chosen = _drawn(taught, taught_odds, recipe.weak_crops, rng) if taught else []
        chosen += _drawn(dotted, dotted_odds, recipe.crops_per_step - len(chosen), rng)
        random.shuffle(chosen)
        pixels, targets = _spoiled(*crops.sample_crops(chosen, rng, recipe.shrinks_mimics), recipe)
        optimizer.zero_grad()
        _loss(_maps(network, pixels), targets, recipe).backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
        # Early on, an average would still hold the untrained decoder.
        if step < recipe.averaged_share * recipe.steps * 2:
            average.n_averaged.zero_()
        average.update_parameters(network)
        on_step()
    return teacher.state_dict()


def _drawn(
    examples: list[Example], odds: NDArray[np.float64], count: int, rng: np.random.Generator
) -> list[Example]:
    return [examples[index] for index in rng.choice(len(examples), count, p=odds / odds.sum())]


def _odds(
    weak: Sequence[WeakPicture], taught: Sequence[Example], recipe: Recipe
) -> NDArray[np.float64]:
    """By area, but so that no one slide or kind of tissue crowds out the others."""
    groups = [(each.slide, list(KINDS)[np.bincount(each.kinds.ravel()).argmax()]) for each in weak]
    sizes, odds = Counter(groups), []
    for each, (slide, kind), example in zip(weak, groups, taught, strict=True):
        hardness = _HARD_GAIN * (example.error or 0) * (recipe.mimic_gain if kind in _MIMICS else 1)
        weight = (1 + hardness) * (recipe.infiltrate_gain if kind in _INFILTRATES else 1)
        area = (each.kinds.size / sizes[slide, kind]) ** 0.5
        odds.append(area * (weight if each.kinds.any() else _UNLABELLED_WEIGHT))
    return np.array(odds)


@torch.no_grad()
def _teacher_maps(teacher: NucleusNetwork, weak: WeakPicture, rng: np.random.Generator) -> Tensor:
    """Of the picture transposed or not, so that a mistake tied to one view is not kept up."""
    pixels = torch.from_numpy(np.array(weak.picture.reduce(2))).permute(2, 0, 1) / 255
    height, width = pixels.shape[1:]
    pixels = functional.pad(pixels[None], (0, -width % 32, 0, -height % 32), mode="replicate")
    if rng.random() < 0.5:
        maps = _maps(teacher, pixels)[0]
    else:
        maps = _maps(teacher, pixels.mT)[0].mT
        maps[[1, 2]] = maps[[2, 1]]
    return maps[:, : height // POINT_UM, : width // POINT_UM]


def _maps(network: NucleusNetwork, pixels: Tensor) -> Tensor:
    """From pixels of 0 to 1."""
    spec = network.spec
    mean, std = pixels.new_tensor([spec.mean, spec.std])[..., None, None]
    normalized = ((pixels - mean) / std).contiguous(memory_format=torch.channels_last)
    with torch.autocast("cpu", enabled=reduced_dtype(pixels.device) == torch.bfloat16):
        maps: Tensor = network(normalized)
    return maps.float().contiguous()


def _spoiled(pixels: Tensor, targets: Tensor, recipe: Recipe) -> tuple[Tensor, Tensor]:
    """A few crops are blurred, faded or dimmed a little past what the inspector lets through."""
    pixels, targets = crops.cut_by_glass(*crops.splice(pixels, targets))
    pixels, targets = (torch.cat([t, t[: recipe.twinned_crops]]) for t in (pixels, targets))
    tissue = targets[:, crops.GROUND].sum(1, keepdim=True)
    pixels = appearance.restain(pixels, tissue, recipe.stain_strength)
    blur, fading, dimming = (uniform(pixels, 0, 1) * chance(pixels, 0.12) for _ in range(3))
    pixels = appearance.faded(appearance.blurred(pixels, 1.8 * blur), 1 - 0.75 * fading)
    tint = 1 - uniform(pixels, 0, 0.2, channels=3) * chance(pixels, 0.2)
    return appearance.rescan(pixels * tint * (1 - 0.5 * dimming)), targets


def _loss(maps: Tensor, targets: Tensor, recipe: Recipe) -> Tensor:
    trust = 1 - (1 - recipe.taught_weight) * targets[:, crops.TAUGHT]
    sigma_px = _PEAK_SIGMA_UM / crops.DOT_UM
    spread = appearance.blurred(targets[:, crops.DOTS], targets.new_tensor(sigma_px))
    peaks = spread * (2 * torch.pi * sigma_px**2 * 1.2)
    finding = functional.binary_cross_entropy_with_logits(
        marking.peak_logits(maps), peaks.sum(1, keepdim=True).clamp(max=1), trust
    )
    loss = _FINDING_WEIGHT * finding
    for wanted, part in (
        (peaks * trust, marking.NUCLEI),
        (targets[:, crops.GROUND] * _GROUND_WEIGHTS, marking.GROUNDS),
    ):
        shares, found = functional.avg_pool2d(wanted, 2), maps[:, part].log_softmax(1)
        loss = loss - (shares * found).sum() / shares.sum().clamp(min=1)
        first, twins = found[: recipe.twinned_crops].exp(), found[recipe.crops_per_step :].exp()
        weights = shares[recipe.crops_per_step :].sum(1, keepdim=True)
        gap = (weights * (first - twins).square()).sum() / weights.sum().clamp(min=1)
        loss = loss + recipe.consistency_weight * gap
    return loss
