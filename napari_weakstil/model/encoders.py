"""An encoder: its description and weights. The network is built only when a tile needs it."""

import hashlib
import json
import textwrap
from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from napari_weakstil.errors import ModelError
from napari_weakstil.model.embedder import Embedder
from napari_weakstil.model.networks import build_network
from napari_weakstil.model.spec import EncoderSpec

_HASHED_FIELDS = (
    "kind", "architecture", "stages", "input_px", "mean", "std", "split", "config",
    "joins_patch_mean", "is_steadied",
)  # fmt: skip
_SHOWN_CAUSE_CHARACTERS = 160


@dataclass(frozen=True, eq=False)
class Encoder:
    spec: EncoderSpec
    weights: dict[str, Tensor] = field(repr=False)
    _embedders: dict[torch.device, Embedder] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def sha256(self) -> str:
        """Covers the weights and the preprocessing."""
        preprocessing = [getattr(self.spec, name) for name in _HASHED_FIELDS]
        return tensors_sha256(json.dumps(preprocessing), self.weights)

    def embedder(self, device: torch.device) -> Embedder:
        if device not in self._embedders:
            self._embedders[device] = self.build_embedder(device)
        return self._embedders[device]

    def build_embedder(self, device: torch.device, exact: bool = False) -> Embedder:
        try:
            network = build_network(self.spec)
            network.load_strictly(self.weights)
        except (RuntimeError, LookupError, TypeError, ValueError, AssertionError) as error:
            cause = textwrap.shorten(str(error), _SHOWN_CAUSE_CHARACTERS)
            raise ModelError(
                f"The weights of encoder '{self.spec.name}' do not fit {self.spec.architecture} "
                f"({cause}). Check that it is the right file."
            ) from error
        return Embedder(network, self.spec, device, exact)


def tensors_sha256(context: str, tensors: dict[str, Tensor]) -> str:
    """Model files store this hash, so it must not depend on any library's serialization."""
    digest = hashlib.sha256(context.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
