"""Make an encoder of a timm or transformers model, as Hugging Face lays it out in a folder."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from napari_weakstil.errors import ModelError
from napari_weakstil.model import checkpoints
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.networks import build_network
from napari_weakstil.model.spec import PAPER_MAX_MPP, PAPER_TILE_PX, EncoderSpec, Tiling
from napari_weakstil.model.triton_guard import load_triton_apart

# A quarter of a tile at 0.5 µm/px has 256 px; a network that takes far more gets whole tiles.
_MAX_SPLIT_INPUT_PX = 320
_USUAL_INPUT_PX = 224


def hub_encoder(
    source: Path | str,
    name: str,
    tiling: Tiling,
    timm_arguments: dict[str, Any],
    **spec_changes: Any,
) -> Encoder:
    """From a folder, or from a repository, whose weights are fetched only if it can be built."""
    folder = source if isinstance(source, Path) else checkpoints.fetch_description(source)
    try:
        config = json.loads((folder / "config.json").read_bytes())
        if "architecture" in config:
            fields, classifiers = _timm_fields(config, timm_arguments)
        else:
            fields, classifiers = _transformers_fields(config, folder), ()
        fields |= {"licence": _licence(folder)} | spec_changes
        spec = _tiled(EncoderSpec(name, stages=(), max_mpp=PAPER_MAX_MPP, **fields), tiling)
        if isinstance(source, str) and not checkpoints.has_weights(folder):
            _try_without_weights(spec, checkpoints.fetch_shapes(source), classifiers)
    except (OSError, ValueError, LookupError, TypeError, RuntimeError, AssertionError) as error:
        raise ModelError(
            f"{name} is not a timm or transformers image model that its config.json describes "
            f"({type(error).__name__}: {error}). `weakstil models` lists those that are known."
        ) from error
    weights = checkpoints.read_folder_weights(
        folder if isinstance(source, Path) else checkpoints.fetch_repository(source)
    )
    return Encoder(
        spec, {f"trunk.{k}": v for k, v in weights.items() if not k.startswith(classifiers)}
    )


def _try_without_weights(
    spec: EncoderSpec, shapes: dict[str, list[int]], classifiers: tuple[str, ...]
) -> None:
    """On the meta device, which has shapes and no memory. `shapes` may be unknown, and empty."""
    load_triton_apart()
    import timm  # noqa: F401 - what it makes on import must not be on that device

    with torch.device("meta"):
        # Some constructors compute with tensors, so they can be tried only in earnest.
        try:
            network = build_network(spec)
        except NotImplementedError:
            return
        if spec.kind != "timm":
            return
        if network.eval()(torch.empty(1, 3, spec.input_px, spec.input_px)).ndim != 2:
            raise ValueError("it does not say how its tokens are pooled")
    built = {k.removeprefix("trunk."): list(v.shape) for k, v in network.state_dict().items()}
    stated = {k: shape for k, shape in shapes.items() if not k.startswith(classifiers)}
    if odd := [key for key in stated if stated[key] != built.get(key)]:
        raise ValueError(f"its weights need other arguments, as {odd[0]} shows")


def _timm_fields(
    config: dict[str, Any], more_arguments: dict[str, Any]
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """And how the keys of its classifier begin."""
    published = config.get("pretrained_cfg", config)
    arguments = (config.get("model_args") or {}) | more_arguments
    side_px = published["input_size"][-1]
    if published.get("fixed_input_size"):
        arguments = {"img_size": side_px} | arguments
    if config.get("global_pool"):
        arguments = {"global_pool": config["global_pool"]} | arguments
    named = published.get("classifier") or ()
    fields = {
        "kind": "timm",
        "architecture": config["architecture"],
        "input_px": side_px,
        "mean": tuple(published["mean"]),
        "std": tuple(published["std"]),
        "config": json.dumps(arguments | {"num_classes": 0}, sort_keys=True),
    }
    return fields, tuple(f"{layer}." for layer in ([named] if isinstance(named, str) else named))


def _transformers_fields(config: dict[str, Any], folder: Path) -> dict[str, Any]:
    if "auto_map" in config:
        raise ValueError("it needs its publisher's own code, which is never run")
    path = folder / "preprocessor_config.json"
    steps = json.loads(path.read_bytes()) if path.exists() else {}
    size = steps.get("do_center_crop") and steps.get("crop_size")
    size = size or steps.get("size") or _USUAL_INPUT_PX
    # A masked autoencoder would hide random patches.
    config |= {"mask_ratio": 0.0} if "mask_ratio" in config else {}
    kept = {k: v for k, v in config.items() if not k.startswith("_") and "label" not in k}
    fields = {
        "kind": "transformers",
        "architecture": config["model_type"].replace("-", "_"),
        "input_px": size if isinstance(size, int) else min(v for v in size.values() if v),
        "config": json.dumps(kept, sort_keys=True),
    }
    if not steps.get("do_normalize", True):
        return fields | {"mean": (0.0, 0.0, 0.0), "std": (1.0, 1.0, 1.0)}
    # Never guessed: without them the spec is refused, unless a preset supplies them.
    return fields | {key: tuple(steps.get(f"image_{key}", ())) for key in ("mean", "std")}


def _tiled(spec: EncoderSpec, tiling: Tiling) -> EncoderSpec:
    if tiling is Tiling.SPLIT and spec.input_px <= _MAX_SPLIT_INPUT_PX:
        spec = replace(spec, split=2, input_px=2 * spec.input_px)
    return replace(spec, max_mpp=round(PAPER_MAX_MPP * max(PAPER_TILE_PX / spec.input_px, 1), 2))


def _licence(folder: Path) -> str:
    card = folder / "README.md"
    text = card.read_text("utf-8", "replace") if card.exists() else ""
    stated = re.search(r"^license: *(\S+)", text, re.MULTILINE)
    return stated[1] if stated else "licence not stated"
