"""Train the bundled encoder: on dots first, then also on what its own average finds elsewhere.

That teacher sees clean pictures, and the weak labels correct it. The network must find the same
in spoiled crops of them.
"""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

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
from napari_weakstil.recipe import appearance, crops, targets
from napari_weakstil.recipe.datasets import DottedPatch
from napari_weakstil.recipe.optimizer import Optimizer
from napari_weakstil.recipe.randomness import chance, seeded, uniform
from napari_weakstil.recipe.targets import Example
from napari_weakstil.recipe.weak_labels import WeakPicture

_TYPICAL_PEAK_LOGIT = -2.5
_PEAK_SIGMA_UM = 1.7
# Against classing nuclei, and against mapping the ground.
_FINDING_WEIGHT = 10.0
# Blood, pus and necrosis are rare.
_GROUND_WEIGHTS = torch.tensor([1, 1, 2.5])[:, None, None]


@dataclass(frozen=True)
class Recipe:
    """The defaults are the bundled encoder's."""

    architecture: str = "tf_efficientnetv2_b0.in1k"
    stages: tuple[int, ...] = (1, 2, 3)
    steps: int = 4500
    crops_per_step: int = 16
    weak_crops: int = 8
    taught_weight: float = 0.25
    """Of a taught nucleus against a dotted one. At 1, context decides and single nuclei suffer."""
    teaching_at: tuple[float, ...] = (0.2, 0.42, 0.68)
    """The shares of the run at which the teacher labels the weak pictures anew."""
    learning_rate: float = 2e-3
    averaged_share: float = 0.08
    """The weights are averaged over about this share of the run."""
    seed: int = 0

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
    on_step: Callable[[], object] = lambda: None,
) -> dict[str, Tensor]:
    """Begin from ImageNet's weights, and return the averaged ones."""
    rng = seeded(recipe.seed)
    network = NucleusNetwork(recipe.encoder_spec, pretrained=True)
    network.get_parameter("output.bias").data[marking.PEAKS] = _TYPICAL_PEAK_LOGIT
    network.to(memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    decay = 1 - 1 / (recipe.averaged_share * recipe.steps)
    average = AveragedModel(network, multi_avg_fn=get_ema_multi_avg_fn(decay), use_buffers=True)
    teacher = average.eval().module
    assert isinstance(teacher, NucleusNetwork)
    optimizer = Optimizer(network, recipe.learning_rate, recipe.steps)
    dotted = [targets.dotted_example(patch) for patch in patches]
    dotted_odds = np.array([1 + example.classes[:, 0].sum() / 120 for example in dotted])
    taught: list[Example] = []
    first_maps: list[Tensor] = []
    for step in range(recipe.steps):
        if step in (round(share * recipe.steps) for share in recipe.teaching_at):
            maps = [_teacher_maps(teacher, each, rng) for each in weak]
            first_maps = first_maps or maps
            anchored = map(targets.anchored, maps, first_maps)
            taught = list(map(targets.taught_example, weak, anchored))
            taught_odds = targets.drawing_odds(weak, taught)
        chosen = _drawn(taught, taught_odds, recipe.weak_crops, rng) if taught else []
        chosen += _drawn(dotted, dotted_odds, recipe.crops_per_step - len(chosen), rng)
        random.shuffle(chosen)
        pixels, wanted = _spoiled(*crops.sample_crops(chosen, rng))
        optimizer.descend(_loss(_maps(network, pixels), wanted, recipe))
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


def _spoiled(pixels: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
    """A few crops are blurred, faded or dimmed a little past what the inspector lets through."""
    pixels, wanted = crops.cut_by_glass(*crops.splice(pixels, wanted))
    pixels = appearance.restain(pixels, wanted[:, crops.GROUND].sum(1, keepdim=True), strength=1)
    soft, pale = (torch.rand(len(pixels)) < 0.18 for _ in range(2))
    pixels[soft] = appearance.blurred(pixels[soft], uniform(pixels[soft], 0, 1.8))
    pixels[pale] = appearance.faded(pixels[pale], uniform(pixels[pale], 0.2, 0.9))
    dimming = uniform(pixels, 0, 0.5) * chance(pixels, 0.12)
    tint = 1 - uniform(pixels, 0, 0.2, channels=3) * chance(pixels, 0.2)
    return appearance.rescan(pixels * tint * (1 - dimming)), wanted


def _loss(maps: Tensor, wanted: Tensor, recipe: Recipe) -> Tensor:
    trust = 1 - (1 - recipe.taught_weight) * wanted[:, crops.TAUGHT]
    sigma_px = _PEAK_SIGMA_UM / crops.DOT_UM
    spread = appearance.blurred(wanted[:, crops.DOTS], wanted.new_tensor(sigma_px))
    peaks = spread * (2 * torch.pi * sigma_px**2 * 1.2)
    finding = functional.binary_cross_entropy_with_logits(
        marking.peak_logits(maps), peaks.sum(1, keepdim=True).clamp(max=1), trust
    )
    loss = _FINDING_WEIGHT * finding
    for classes, part in (
        (peaks * trust, marking.NUCLEI),
        (wanted[:, crops.GROUND] * _GROUND_WEIGHTS, marking.GROUNDS),
    ):
        shares = functional.avg_pool2d(classes, 2)
        loss = loss - (shares * maps[:, part].log_softmax(1)).sum() / shares.sum().clamp(min=1)
    return loss
