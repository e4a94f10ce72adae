"""An encoder: its description and weights. The network is built only when a tile needs it."""

import hashlib
import json
import textwrap
import threading
from dataclasses import asdict, dataclass, field
from functools import cache, cached_property

import torch
from safetensors.torch import load_file
from torch import Tensor

from napari_weakstil.errors import ModelError
from napari_weakstil.model.catalog import BUNDLED_MODELS
from napari_weakstil.model.embedder import Embedder
from napari_weakstil.model.inspector import Inspector
from napari_weakstil.model.networks import build_network
from napari_weakstil.model.plans import PLAIN, Plan
from napari_weakstil.model.runner import Runner
from napari_weakstil.model.spec import DEFAULT_MODEL, EncoderSpec

_SHOWN_CAUSE_CHARACTERS = 160
_STARTING = threading.Lock()


@cache
def bundled_inspector() -> dict[str, Tensor]:
    return tensors_under("inspector.", load_file(BUNDLED_MODELS[DEFAULT_MODEL]))


@dataclass(frozen=True, eq=False)
class Encoder:
    spec: EncoderSpec
    weights: dict[str, Tensor] = field(repr=False)
    inspector: dict[str, Tensor] = field(default_factory=bundled_inspector, repr=False)
    """The weights of the network that finds what cannot be read."""
    _runners: dict[torch.device, Runner] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def sha256(self) -> str:
        """Covers both networks' weights and every number in the spec."""
        decisive = asdict(self.spec) | {"name": "", "licence": ""}
        # A number that is stored as 4 comes back as 4.0.
        context = json.dumps(json.loads(json.dumps(decisive), parse_int=float), sort_keys=True)
        return tensors_sha256(tensors_sha256(context, self.inspector), self.weights)

    def runner(self, device: torch.device) -> Runner:
        """On first use, the device is checked."""
        with _STARTING:
            if device not in self._runners:
                self._runners[device] = Runner(self.build_embedder, device, self.sha256)
            return self._runners[device]

    def embedder(self, device: torch.device) -> Embedder:
        return self.runner(device).embedder

    def device_used_for(self, device: torch.device) -> torch.device:
        """It builds no network, which a slide in the cache does not need."""
        return self._runners[device].embedder.device if device in self._runners else device

    def build_embedder(self, plan: Plan = PLAIN) -> Embedder:
        try:
            network, inspector = build_network(self.spec), Inspector()
            network.load_strictly(self.weights)
            inspector.load_state_dict(self.inspector, strict=True)
        except (RuntimeError, LookupError, TypeError, ValueError, AssertionError) as error:
            cause = textwrap.shorten(str(error), _SHOWN_CAUSE_CHARACTERS)
            raise ModelError(
                f"The weights of encoder '{self.spec.name}' do not fit {self.spec.architecture} "
                f"({cause}). Check that it is the right file."
            ) from error
        return Embedder(network, inspector, self.spec, plan)


def tensors_under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}


def tensors_sha256(context: str, tensors: dict[str, Tensor]) -> str:
    """Model files store this hash, so it must not depend on any library's serialization."""
    digest = hashlib.sha256(context.encode())
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
