"""An encoder: its description and weights. The network is built only when a tile needs it."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from napari_weakstil.errors import ModelError
from napari_weakstil.model.embedder import Embedder
from napari_weakstil.model.networks import build_network
from napari_weakstil.model.spec import EncoderSpec


@dataclass(frozen=True, eq=False)
class Encoder:
    spec: EncoderSpec
    weights: dict[str, Tensor] = field(repr=False)
    _embedders: dict[torch.device, Embedder] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def pretrained(cls, spec: EncoderSpec) -> "Encoder":
        """Take timm's published weights, from Hugging Face or its local cache."""
        try:
            return cls(spec, build_network(spec, pretrained=True).state_dict())
        except OSError as error:
            raise ModelError(
                f"Cannot fetch timm/{spec.architecture} from huggingface.co. Check the connection."
            ) from error

    @cached_property
    def sha256(self) -> str:
        """Covers the weights and the preprocessing."""
        spec = self.spec
        preprocessing = (
            spec.kind,
            spec.architecture,
            spec.stages,
            spec.input_px,
            spec.mean,
            spec.std,
        )
        return tensors_sha256(json.dumps(preprocessing), self.weights)

    def embedder(self, device: torch.device) -> Embedder:
        if device not in self._embedders:
            self._embedders[device] = self.build_embedder(device)
        return self._embedders[device]

    def build_embedder(self, device: torch.device, exact: bool = False) -> Embedder:
        try:
            network = build_network(self.spec)
            network.load_state_dict(self.weights, strict=True)
        except (RuntimeError, IndexError) as error:
            raise ModelError(
                f"The weights of encoder '{self.spec.name}' do not fit {self.spec.architecture}. "
                "Get the model file again."
            ) from error
        return Embedder(network, self.spec, device, exact)


def tensors_sha256(context: str, tensors: dict[str, Tensor]) -> str:
    """Model files store this hash, so it must not depend on any library's serialization."""
    digest = hashlib.sha256(context.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
