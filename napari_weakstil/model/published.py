"""Load an encoder by any of the names that users know it by."""

import re
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from napari_weakstil.errors import ModelError
from napari_weakstil.model import checkpoints
from napari_weakstil.model.catalog import BUNDLED_MODELS
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import load_model
from napari_weakstil.model.hub_folder import hub_encoder
from napari_weakstil.model.presets import PRESETS, HubPreset, ResnetPreset
from napari_weakstil.model.spec import Tiling
from napari_weakstil.model.triton_guard import load_triton_apart


@dataclass(frozen=True)
class EncoderChoice:
    """The arguments of `load_encoder`, to be sent to a worker."""

    name: str
    weights: Path | None = None
    tiling: Tiling = Tiling.SPLIT

    def load(self) -> Encoder:
        return load_encoder(self.name, self.weights, self.tiling)


def load_encoder(name: str, weights: Path | None = None, tiling: Tiling = Tiling.SPLIT) -> Encoder:
    """A preset, a model's encoder, a folder, a Hugging Face repository or a timm name.

    `weights` is a preset's file or folder, in place of a download.
    """
    known = {p.repository.lower(): n for n, p in PRESETS.items() if isinstance(p, HubPreset)}
    name = known.get(re.sub("^hf[-_]hub:", "", name.lower()), name)
    preset = PRESETS.get(name.lower())
    if isinstance(preset, ResnetPreset):
        tensors = checkpoints.read_checkpoint(weights) if weights else _fetch(preset)
        trunk = {key.removeprefix(preset.key_prefix): value for key, value in tensors.items()}
        return Encoder(
            preset.spec, {f"trunk.{k}": v for k, v in trunk.items() if not k.startswith("fc.")}
        )
    if isinstance(preset, HubPreset):
        source = weights or preset.repository
        changes = preset.spec_changes | {"licence": preset.licence}
        return hub_encoder(source, name.lower(), tiling, preset.timm_arguments, **changes)
    if weights:
        raise ModelError(f"--weights needs one of these as --encoder: {', '.join(PRESETS)}.")
    path = Path(name)
    if name in BUNDLED_MODELS or path.is_file() or path.suffix == ".safetensors":
        return load_model(name).encoder
    if path.is_dir():
        return hub_encoder(path, path.absolute().name, tiling, {})
    repository = _repository(name.removeprefix("hf-hub:"))
    return hub_encoder(repository, repository, tiling, {})


def _fetch(preset: ResnetPreset) -> dict[str, Tensor]:
    if preset.repository:
        return checkpoints.read_folder_weights(checkpoints.fetch_repository(preset.repository))
    if preset.url:
        return checkpoints.read_checkpoint(checkpoints.fetch_file(preset.url, preset.sha256))
    raise ModelError(
        f"{preset.spec.name} ({preset.licence}) is not fetched for you. Download it from its "
        "authors and give --weights FILE."
    )


def _repository(name: str) -> str:
    if name.count("/") == 1 and not name.startswith((".", "/")):
        return name
    load_triton_apart()
    import timm

    published = timm.get_pretrained_cfg(name) if timm.is_model_pretrained(name) else None
    if published and published.hf_hub_id:
        return published.hf_hub_id
    raise ModelError(
        f"'{name}' is no encoder, file or folder. `weakstil models` lists the encoders; a timm "
        "name or a Hugging Face repository works too."
    )
