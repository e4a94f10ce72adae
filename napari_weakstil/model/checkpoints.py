"""Fetch and read published weights. Only tensors are loaded, never pickled objects."""

import pickle
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import pooch
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from napari_weakstil.errors import ModelError
from napari_weakstil.storage import cache_folder

_SAFETENSORS = ("model.safetensors", "model-*-of-*.safetensors")
_PYTORCH = ("pytorch_model.bin", "pytorch_model-*-of-*.bin")


def read_checkpoint(path: Path) -> dict[str, Tensor]:
    """A flat state dict, or one under `state_dict`."""
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        stored = torch.load(path, map_location="cpu", weights_only=True)
        # Cloned, since safetensors cannot write tensors that share memory.
        return {
            name: tensor.detach().clone(memory_format=torch.contiguous_format)
            for name, tensor in stored.get("state_dict", stored).items()
        }
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ModelError(f"Cannot open {path}. Check the path.") from error
    except (
        pickle.UnpicklingError, SafetensorError, OSError, RuntimeError, EOFError, ValueError,
        LookupError, AttributeError,
    ) as error:  # fmt: skip
        raise ModelError(
            f"{path.name} is damaged, or holds pickled objects, which could run code and are "
            "not loaded. Use a file of weights only."
        ) from error


def read_folder_weights(folder: Path) -> dict[str, Tensor]:
    paths = _matching(folder, _SAFETENSORS) or _matching(folder, _PYTORCH)
    if not paths:
        raise ModelError(
            f"{folder} has no model.safetensors or pytorch_model.bin. Add the weights."
        )
    return {name: tensor for path in paths for name, tensor in read_checkpoint(path).items()}


def fetch_file(url: str, sha256: str) -> Path:
    try:
        return Path(pooch.retrieve(url, sha256, path=cache_folder() / "encoders", progressbar=True))
    except ValueError as error:
        raise ModelError(
            f"The file at {url} does not have the expected checksum. If you trust it, download "
            "it yourself and give --weights."
        ) from error
    except OSError as error:
        raise ModelError(
            f"Cannot fetch {url}. Check the connection, or download it and give --weights."
        ) from error


def has_weights(folder: Path) -> bool:
    return bool(_matching(folder, _SAFETENSORS + _PYTORCH))


def fetch_description(repository: str) -> Path:
    """Configuration and card, but no weights or code."""
    return _snapshot(repository, ())


def fetch_shapes(repository: str) -> dict[str, list[int]]:
    """Of its weights, from a file's header. Empty if there is no such file."""
    from huggingface_hub import get_safetensors_metadata

    # Each release of its HTTP client has other errors, and the download will meet them again.
    with suppress(Exception):
        files = get_safetensors_metadata(repository).files_metadata.values()
        return {name: each.shape for file in files for name, each in file.tensors.items()}
    return {}


def fetch_repository(repository: str) -> Path:
    folder = _snapshot(repository, _SAFETENSORS)
    return folder if has_weights(folder) else _snapshot(repository, _PYTORCH)


def _snapshot(repository: str, weights: Iterable[str]) -> Path:
    from huggingface_hub import snapshot_download

    described_by = ["config.json", "preprocessor_config.json", "README.md"]
    try:
        return Path(snapshot_download(repository, allow_patterns=[*described_by, *weights]))
    except (OSError, ValueError) as error:
        raise ModelError(
            f"Cannot fetch {repository} from huggingface.co. Check the name and the connection; "
            "for a gated model, accept its terms and run `hf auth login`."
        ) from error


def _matching(folder: Path, patterns: Iterable[str]) -> list[Path]:
    return sorted(path for pattern in patterns for path in folder.glob(pattern))
