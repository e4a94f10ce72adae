"""The ways to run an encoder on a device, from the fastest to the plainest."""

from dataclasses import dataclass

import torch

from napari_weakstil.model import devices


@dataclass(frozen=True)
class Plan:
    device: torch.device
    dtype: torch.dtype = torch.float32
    is_fused: bool = False

    @property
    def words(self) -> str:
        return str(self.dtype).removeprefix("torch.") + ", fused" * self.is_fused

    @property
    def name(self) -> str:
        return f"{self.device} in {self.words}"


PLAIN = Plan(devices.CPU)
"""As networks are trained. Every other plan has to agree with it."""


def plans_for(device: torch.device) -> list[Plan]:
    """Those of the CPU come last."""
    dtypes = [*filter(None, [devices.reduced_dtype(device)]), torch.float32]
    own = [Plan(device, dtype, is_fused) for dtype in dtypes for is_fused in (True, False)]
    return own if device == devices.CPU else own + plans_for(devices.CPU)
