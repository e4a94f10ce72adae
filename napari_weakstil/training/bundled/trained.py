"""Train the recipe's encoder once, and keep it, since each run takes many minutes."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
from safetensors.torch import load_file, save

from napari_weakstil.model.encoders import Encoder
from napari_weakstil.storage import cache_folder, write_bytes
from napari_weakstil.training.bundled.datasets import DottedPatch
from napari_weakstil.training.bundled.fit_encoder import Recipe, fit_encoder


def trained_encoder(
    patches: Sequence[DottedPatch],
    recipe: Recipe,
    device: torch.device,
    on_step: Callable[[], object] = lambda: None,
) -> Encoder:
    """Kept by `recipe` and patches: after changing the training code, delete the folder."""
    key = hashlib.sha256(f"{recipe} {[patch.name for patch in patches]}".encode()).hexdigest()
    path = cache_folder() / "trained" / f"{key[:32]}.safetensors"
    if not path.exists():
        weights = fit_encoder(patches, recipe, device, on_step).state_dict()
        # float16 halves the file.
        halved = {k: v.half() if v.is_floating_point() else v for k, v in weights.items()}
        write_bytes(path, save({name: value.contiguous() for name, value in halved.items()}))
    return Encoder(recipe.encoder_spec, load_file(path))


def pooled_trunk(encoder: Encoder) -> Encoder:
    """The paper's kind of encoder: the trunk's last stage, averaged over each tile."""
    trunk = {name: value for name, value in encoder.weights.items() if name.startswith("trunk.")}
    return Encoder(replace(encoder.spec, name="m2c-pooled", kind="pooled"), trunk)
