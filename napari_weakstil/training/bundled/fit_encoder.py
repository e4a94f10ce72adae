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


@dataclass(frozen=True)
class Recipe:
    """The defaults make the bundled encoder."""

    architecture: str = "tf_efficientnetv2_b0.in1k"
    stages: tuple[int, ...] = (2, 3)
    input_px: int = 256
    steps: int = 1200
    crops_per_step: int = 32
    crop_um: int = 128
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    stain_strength: float = 1.15
    tumor_gain: float = 1.35
    seed: int = 0

    @property
    def encoder_spec(self) -> EncoderSpec:
        return EncoderSpec(
            "m2c-cells", "cells", self.architecture, self.stages, self.input_px,
            max_mpp=appearance.COARSEST_MPP, is_steadied=True, licence="BSD-3-Clause",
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
    batches = _batches(patches, recipe, device)
    for _ in range(recipe.steps):
        pixels, targets = next(batches)
        loss = _fit_loss(_predict_maps(network, pixels), targets, recipe.crop_um)
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
        schedule.step()
        on_step()
    return network.cpu().eval()


def _predict_maps(network: CellNetwork, pixels: Tensor) -> Tensor:
    """From pixels of 0 to 1."""
    spec, device = network.spec, pixels.device
    mean, std = pixels.new_tensor([spec.mean, spec.std])[..., None, None]
    normalized = ((pixels - mean) / std).contiguous(memory_format=torch.channels_last)
    # bfloat16 needs no loss scaling, unlike the float16 used for scoring.
    reduced = fast_dtype(device) != torch.float32 and device.type != "mps"
    with torch.autocast(device.type, torch.bfloat16, enabled=reduced):
        maps: Tensor = network(normalized)
    return maps.float()


def _batches(
    patches: Sequence[DottedPatch], recipe: Recipe, device: torch.device
) -> Iterator[tuple[Tensor, Tensor]]:
    """Pixels of 0 to 1 and their targets, without end."""
    sampler, mpp = CropSampler(patches, recipe.seed, device), TILE_UM / recipe.input_px
    while True:
        pixels, targets = sampler.sample(recipe.crops_per_step, recipe.crop_um, mpp)
        pixels, targets = appearance.mark_with_pen(*cut_by_glass(*splice(pixels, targets)))
        pixels = appearance.restain(pixels, targets, recipe.stain_strength, recipe.tumor_gain)
        yield appearance.rescan(pixels, mpp), targets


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
