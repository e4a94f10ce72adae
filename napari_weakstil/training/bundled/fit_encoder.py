"""Train the bundled encoder on dotted patches."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from napari_weakstil.model.devices import fast_dtype
from napari_weakstil.model.networks import CellNetwork
from napari_weakstil.model.spec import TILE_UM, EncoderSpec
from napari_weakstil.training.bundled import appearance
from napari_weakstil.training.bundled.crops import CropSampler, cut_by_glass, splice
from napari_weakstil.training.bundled.datasets import DottedPatch
from napari_weakstil.training.bundled.targets import DENSITIES, STROMA, TUMOR

# Lymphocytes are the rarest class and the one that is scored.
_COUNT_WEIGHTS = (2.0, 1.0, 1.0)
_COUNT_LOSS_SCALE = 2.0
_TYPICAL_LOG_COUNT = -3.0
# Augmenting several steps' crops at once saves kernel launches on a GPU.
_STEPS_PER_DRAW = 4
_VIEWS = 2


@dataclass(frozen=True)
class Recipe:
    """The defaults make the bundled encoder."""

    architecture: str = "tf_efficientnetv2_b0.in1k"
    stages: tuple[int, ...] = (2, 3)
    input_px: int = 256
    steps: int = 2600
    crops_per_step: int = 48
    crop_um: int = 128
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    stain_strength: float = 1.15
    tumor_shrink: float = 1.25
    tumor_gain: float = 1.35
    consistency: float = 1.5
    """The weight of agreement between two stainings and scans of one crop."""
    seed: int = 0

    @property
    def encoder_spec(self) -> EncoderSpec:
        return EncoderSpec(
            "m2c-cells", "cells", self.architecture, self.stages, self.input_px,
            max_mpp=appearance.COARSEST_MPP, licence="BSD-3-Clause",
        )  # fmt: skip


def fit_encoder(
    patches: Sequence[DottedPatch],
    recipe: Recipe,
    device: torch.device,
    on_step: Callable[[], object] = lambda: None,
) -> CellNetwork:
    """Return the trained network, on the CPU and in evaluation mode."""
    torch.manual_seed(recipe.seed)
    random.seed(recipe.seed)
    network = CellNetwork(recipe.encoder_spec, pretrained=True)
    torch.nn.init.constant_(network.get_parameter("output.bias"), _TYPICAL_LOG_COUNT)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(
        network.parameters(), weight_decay=recipe.weight_decay, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, recipe.learning_rate, total_steps=recipe.steps, pct_start=0.1
    )
    # bfloat16 needs no loss scaling, unlike the float16 used for scoring.
    reduced = fast_dtype(device) != torch.float32 and device.type != "mps"
    batches = _batches(CropSampler(patches, device), recipe)
    for _ in range(recipe.steps):
        pixels, targets = next(batches)
        # Turning one view of each crop, and its maps back, teaches agreement across rotations too.
        turns = random.randint(1, 3)
        pixels = _turn_second_half(pixels, turns)
        with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
            maps = network(pixels.contiguous(memory_format=torch.channels_last))
        maps = _turn_second_half(maps.float(), -turns)
        loss = _fit_loss(maps, targets, recipe.crop_um)
        loss = loss + recipe.consistency * _disagreement(*maps.chunk(2))
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
        on_step()
    return network.cpu().eval()


def _batches(sampler: CropSampler, recipe: Recipe) -> Iterator[tuple[Tensor, Tensor]]:
    spec = recipe.encoder_spec
    mpp = TILE_UM / spec.input_px
    while True:
        count = recipe.crops_per_step * _STEPS_PER_DRAW // _VIEWS
        pixels, targets = sampler.sample(count, recipe.crop_um, mpp, recipe.tumor_shrink)
        pixels, targets = cut_by_glass(*splice(pixels, targets))
        pixels, targets = appearance.mark_with_pen(pixels, targets)
        mean, std = pixels.new_tensor([spec.mean, spec.std])[..., None, None]
        scans = [
            appearance.rescan(
                appearance.restain(pixels, targets, recipe.stain_strength, recipe.tumor_gain), mpp
            )
            for _ in range(_VIEWS)
        ]
        for step in range(_STEPS_PER_DRAW):
            batch = torch.cat([scan[step::_STEPS_PER_DRAW] for scan in scans])
            yield (batch - mean) / std, targets[step::_STEPS_PER_DRAW].repeat(_VIEWS, 1, 1, 1)


def _turn_second_half(batch: Tensor, quarter_turns: int) -> Tensor:
    first, second = batch.chunk(2)
    return torch.cat([first, second.rot90(quarter_turns, (2, 3))])


def _fit_loss(maps: Tensor, targets: Tensor, crop_um: int) -> Tensor:
    targets = functional.adaptive_avg_pool2d(targets, maps.shape[-1])
    counts = targets[:, DENSITIES] * (crop_um / maps.shape[-1]) ** 2
    count_loss = functional.poisson_nll_loss(maps[:, :3], counts, reduction="none").mean((0, 2, 3))
    tumor, stroma = targets[:, TUMOR], targets[:, STROMA]
    class_loss = functional.cross_entropy(
        maps[:, 3:], torch.cat([1 - tumor - stroma, tumor, stroma], 1)
    )
    weighted = torch.stack([w * loss for w, loss in zip(_COUNT_WEIGHTS, count_loss, strict=True)])
    return _COUNT_LOSS_SCALE * weighted.sum() + class_loss


def _disagreement(first: Tensor, second: Tensor) -> Tensor:
    """Symmetric Kullback-Leibler divergence of the counts (Poisson) and of the classes."""
    counts = (first[:, :3].exp() - second[:, :3].exp()) * (first[:, :3] - second[:, :3])
    log_first, log_second = first[:, 3:].log_softmax(1), second[:, 3:].log_softmax(1)
    classes = (log_first.exp() - log_second.exp()) * (log_first - log_second)
    return (_COUNT_LOSS_SCALE * counts.sum(1) + classes.sum(1)).mean() / 2
