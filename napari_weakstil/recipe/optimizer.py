"""How both of the recipe's networks take a step."""

import torch
from torch import Tensor, nn

_MIN_MUON_CHANNELS = 16
_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.05
_WARM_UP_SHARE = 0.05
# The typical size of AdamW's steps, so that one rate suits both.
_STEP_RMS = 0.2


class Optimizer:
    """Muon (Jordan et al., 2024) for the convolutions that mix channels, and AdamW for the rest.

    The rate rises briefly, then falls to nothing. torch's own Muon takes only matrices, and
    computes in bfloat16, which many CPUs emulate at a fraction of the speed.
    """

    def __init__(self, network: nn.Module, learning_rate: float, steps: int) -> None:
        self._network = network
        self._momenta = {
            weight: torch.zeros_like(weight)
            for weight in network.parameters()
            if weight.ndim == 4 and min(weight.shape[:2]) >= _MIN_MUON_CHANNELS
        }
        others = [weight for weight in network.parameters() if weight not in self._momenta]
        self._adam = torch.optim.AdamW(others, weight_decay=_WEIGHT_DECAY, fused=True)
        self._schedule = torch.optim.lr_scheduler.OneCycleLR(
            self._adam, learning_rate, steps, pct_start=_WARM_UP_SHARE, anneal_strategy="linear",
            cycle_momentum=False,
        )  # fmt: skip

    def descend(self, loss: Tensor) -> None:
        self._network.zero_grad()
        loss.backward()
        rate = self._adam.param_groups[0]["lr"]
        for weight, momentum in self._momenta.items():
            assert weight.grad is not None
            ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM)
            step = _orthogonalized(ahead.flatten(1))
            size = rate * _STEP_RMS * max(step.shape) ** 0.5
            weight.data.mul_(1 - rate * _WEIGHT_DECAY).sub_(step.reshape_as(weight), alpha=size)
        self._adam.step()
        self._schedule.step()


def _orthogonalized(matrix: Tensor) -> Tensor:
    """With each singular value brought near 1, by the published Newton–Schulz polynomial."""
    if len(matrix) > matrix.shape[1]:
        return _orthogonalized(matrix.T).T
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix
