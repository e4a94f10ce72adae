"""The models known by name, and a model file's header. Imports no torch."""

import json
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError
from safetensors import SafetensorError, safe_open

from napari_weakstil.errors import ModelError
from napari_weakstil.model import version_1
from napari_weakstil.model.spec import DEFAULT_MODEL, EncoderSpec, HeadKind, ModelCard

MODEL_FORMAT_VERSION = 2
HEADER_KEY = "weakstil"
MAX_FEATURES = 16_384

BUNDLED_MODELS = {DEFAULT_MODEL: Path(__file__).parent / "weights" / f"{DEFAULT_MODEL}.safetensors"}


class ModelHeader(BaseModel, frozen=True):
    format_version: int = MODEL_FORMAT_VERSION
    card: ModelCard
    encoder: EncoderSpec | None
    """None if the head was fitted on feature files of an unnamed encoder."""
    encoder_sha256: str | None
    """The encoder that the head was fitted to."""
    head: HeadKind
    feature_count: int = Field(ge=1, le=MAX_FEATURES)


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
        if fields["format_version"] == 1 and fields["encoder"]:
            fields["encoder"] = version_1.upgraded_encoder(fields["encoder"])
        return ModelHeader.model_validate(fields)
    except (OSError, SafetensorError, ValidationError, ValueError, TypeError, KeyError) as error:
        raise ModelError(
            f"{path.name} is damaged or is not a WeakSTIL model. Get the model file again."
        ) from error
