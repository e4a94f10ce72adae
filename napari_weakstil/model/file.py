"""A model is one safetensors file: encoder, inspector, head and card. Nothing is unpickled."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from safetensors.torch import load_file, save

from napari_weakstil.errors import ModelError
from napari_weakstil.model import version_1
from napari_weakstil.model.catalog import HEADER_KEY, ModelHeader, model_path, read_header
from napari_weakstil.model.encoders import Encoder, tensors_sha256, tensors_under
from napari_weakstil.model.heads import HEADS, Head, StromaTilmil
from napari_weakstil.model.spec import DEFAULT_MODEL, ModelCard
from napari_weakstil.storage import write_bytes


@dataclass(frozen=True, eq=False)
class Model:
    card: ModelCard
    encoder: Encoder
    head: Head

    @property
    def weighs_by_stroma(self) -> bool:
        return isinstance(self.head, StromaTilmil)

    @cached_property
    def sha256(self) -> str:
        """Covers all that decides a score; rewording the card leaves it alone."""
        return tensors_sha256(f"{self.encoder.sha256} {self.head.kind}", self.head.state_dict())


def load_model(name_or_path: str | Path = DEFAULT_MODEL) -> Model:
    path = model_path(name_or_path)
    header = read_header(path)
    if header.encoder is None:
        raise ModelError(
            f"{path.name} was fitted on feature files and has no encoder, so it cannot score "
            "slides. Train it again with --encoder, naming the encoder that made the features."
        )
    tensors = load_file(path)
    weights = tensors_under("encoder.", tensors)
    if header.format_version == 1:
        encoder = Encoder(header.encoder, weights)
        sha256 = tensors_sha256(version_1.hash_context(header.encoder), weights)
    else:
        encoder = Encoder(header.encoder, weights, tensors_under("inspector.", tensors))
        sha256 = encoder.sha256
    if sha256 != header.encoder_sha256:
        raise ModelError(
            f"{path.name} holds another encoder than its head was fitted to. Get the file again."
        )
    head = HEADS[header.head](header.feature_count)
    try:
        head.load_state_dict(tensors_under("head.", tensors), strict=True)
    except RuntimeError as error:
        raise ModelError(f"{path.name} lacks a whole head. Get the file again.") from error
    return Model(header.card, encoder, head.eval())


def save_model(model: Model, path: Path) -> None:
    save_parts(model.card, model.encoder, model.head, path)


def save_parts(card: ModelCard, encoder: Encoder | None, head: Head, path: Path) -> None:
    header = ModelHeader(
        card=card,
        encoder=encoder.spec if encoder else None,
        encoder_sha256=encoder.sha256 if encoder else None,
        head=head.kind,
        feature_count=head.feature_count,
    )
    tensors = head.state_dict(prefix="head.")
    if encoder:
        tensors |= {f"encoder.{name}": value for name, value in encoder.weights.items()}
        tensors |= {f"inspector.{name}": value for name, value in encoder.inspector.items()}
    write_bytes(path, save(tensors, {HEADER_KEY: header.model_dump_json()}))
