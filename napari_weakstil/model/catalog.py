"""The models and encoders known by name, and a model file's header. Imports no torch."""

import json
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from napari_weakstil.errors import ModelError
from napari_weakstil.model.spec import DEFAULT_MODEL, EncoderSpec, ModelCard

MODEL_FORMAT_VERSION = 1
HEADER_KEY = "weakstil"

BUNDLED_MODELS = {DEFAULT_MODEL: Path(__file__).parent / "weights" / f"{DEFAULT_MODEL}.safetensors"}

PUBLISHED_ENCODERS = {
    "imagenet-resnet18": (
        EncoderSpec("imagenet-resnet18", "pooled", "resnet18.a1_in1k", (4,), 512, max_mpp=0.6),
        "Apache-2.0",
    ),
}
"""Each with its licence. They have no head, so they can embed but not score."""


class ModelHeader(BaseModel, frozen=True):
    format_version: int = MODEL_FORMAT_VERSION
    card: ModelCard
    encoder: EncoderSpec
    encoder_sha256: str
    """The encoder that the head was fitted to."""
    head: Literal["tilmil", "gated-tilmil"]


def model_path(name_or_path: str | Path) -> Path:
    path = BUNDLED_MODELS.get(str(name_or_path), Path(name_or_path))
    if not path.is_file():
        raise ModelError(
            f"'{name_or_path}' is neither a model file nor a bundled model. "
            f"Name a .safetensors file or one of: {', '.join(BUNDLED_MODELS)}."
        )
    return path


def read_header(path: Path) -> ModelHeader:
    try:
        with safe_open(path, "numpy") as file:
            fields = json.loads(file.metadata()[HEADER_KEY])
        if fields["format_version"] > MODEL_FORMAT_VERSION:
            raise ModelError(f"{path.name} needs a later napari-weakstil. Upgrade to use it.")
        return ModelHeader.model_validate(fields)
    except (OSError, SafetensorError, ValidationError, ValueError, TypeError, KeyError) as error:
        raise ModelError(
            f"{path.name} is damaged or is not a WeakSTIL model. Get the model file again."
        ) from error
