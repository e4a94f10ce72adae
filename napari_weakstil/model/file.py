"""A model is one safetensors file: encoder, head and card. Nothing is unpickled."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor

from napari_weakstil.errors import ModelError
from napari_weakstil.model.catalog import (
    HEADER_KEY,
    PUBLISHED_ENCODERS,
    ModelHeader,
    model_path,
    read_header,
)
from napari_weakstil.model.encoders import Encoder, tensors_sha256
from napari_weakstil.model.heads import HEADS, GatedTilmil, Tilmil
from napari_weakstil.model.spec import DEFAULT_MODEL, ModelCard
from napari_weakstil.storage import writing


@dataclass(frozen=True, eq=False)
class Model:
    card: ModelCard
    encoder: Encoder
    head: Tilmil

    @property
    def weighs_by_stroma(self) -> bool:
        return isinstance(self.head, GatedTilmil)

    @cached_property
    def sha256(self) -> str:
        """Covers all that decides a score; rewording the card leaves it alone."""
        return tensors_sha256(self.encoder.sha256, self.head.state_dict())


def load_model(name_or_path: str | Path = DEFAULT_MODEL) -> Model:
    path = model_path(name_or_path)
    header = read_header(path)
    tensors = load_file(path)
    encoder = Encoder(header.encoder, _under("encoder.", tensors))
    if encoder.sha256 != header.encoder_sha256:
        raise ModelError(
            f"{path.name} holds another encoder than its head was fitted to. Get the file again."
        )
    try:
        head = HEADS[header.head](tensors["head.score.weight"].shape[1])
        head.load_state_dict(_under("head.", tensors), strict=True)
    except (LookupError, RuntimeError) as error:
        raise ModelError(f"{path.name} lacks a whole head. Get the file again.") from error
    return Model(header.card, encoder, head.eval())


def load_encoder(name_or_path: str | Path) -> Encoder:
    """A published encoder by name, or the encoder of a model."""
    if published := PUBLISHED_ENCODERS.get(str(name_or_path)):
        return Encoder.pretrained(published[0])
    return load_model(name_or_path).encoder


def save_model(model: Model, path: Path) -> None:
    header = ModelHeader.model_validate({
        "card": model.card,
        "encoder": model.encoder.spec,
        "encoder_sha256": model.encoder.sha256,
        "head": next(name for name, kind in HEADS.items() if type(model.head) is kind),
    })  # fmt: skip
    tensors = {f"encoder.{name}": value for name, value in model.encoder.weights.items()}
    tensors |= model.head.state_dict(prefix="head.")
    with writing(path) as temporary:
        temporary.write_bytes(save(tensors, {HEADER_KEY: header.model_dump_json()}))


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
