"""Fit a head to slide-level labels as the paper does: Adam, squared error, one slide a step.

Settings of the optimizer are fitted side by side, as copies of the head that see the same slides
in the same order. A slide's features are then read once for all of them.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, product
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from napari_weakstil.model.devices import CPU, exclusive
from napari_weakstil.model.heads import HEADS, Head, TwoLayerTilmil
from napari_weakstil.model.spec import HeadKind
from napari_weakstil.training import metrics
from napari_weakstil.training.bags import Bag


@dataclass(frozen=True)
class StepRule:
    """How the optimizer steps."""

    learning_rate: float
    l2: float


IN_DOMAIN_STEP_RULE = StepRule(5e-3, 1e-4)
IMAGENET_STEP_RULE = StepRule(1e-2, 5e-4)

GRID_LEARNING_RATES = (5e-2, 1e-2, 5e-3, 1e-3, 5e-4, 1e-4, 5e-5, 1e-5)
GRID_L2S = (5e-3, 1e-3, 5e-4, 1e-4, 5e-5, 1e-5)
GRID = tuple(StepRule(*pair) for pair in product(GRID_LEARNING_RATES, GRID_L2S))
GRID_SAMPLED_TILES = 500

_ADAM_BETAS, _ADAM_EPSILON = (0.9, 0.999), 1e-8
# More copies side by side would gain nothing, and take memory.
_MAX_WEIGHTS_AT_ONCE, _MAX_PARTS_AT_ONCE = 600_000, 4096


@dataclass(frozen=True)
class Protocol:
    """The defaults are the paper's."""

    head: HeadKind = HeadKind.LINEAR
    epochs: int = 50
    sampled_tiles: int | None = None
    """A step sees this many of a slide's tiles, drawn anew each time. Validation sees all."""
    select_on: Literal["auc", "error"] = "auc"
    seed: int = 0
    start: Head | None = None
    """Weights to begin from, in place of random ones."""
    device: torch.device = CPU


@dataclass(frozen=True, eq=False)
class Fit:
    """A head at its best epoch on the validation slides."""

    head: Head
    step_rule: StepRule
    epoch: int
    auc: float
    """NaN if the validation slides are all high or all low."""
    squared_error: float

    def merit(self, protocol: Protocol) -> tuple[float, float]:
        return _merit(self.auc, self.squared_error, protocol)


def fit_heads(
    training: Sequence[Bag],
    validation: Sequence[Bag],
    step_rules: Sequence[StepRule],
    protocol: Protocol,
    on_epoch: Callable[[], object] = lambda: None,
    checkpoint: Callable[[], object] = lambda: None,
) -> list[Fit]:
    """One for each rule. Either callback may raise to stop; `checkpoint` is called each step."""
    with torch.device("meta"):
        one = HEADS[protocol.head](training[0].features.shape[-1])
    at_once = max(_MAX_WEIGHTS_AT_ONCE // sum(each.numel() for each in one.parameters()), 1)
    groups = [step_rules[i : i + at_once] for i in range(0, len(step_rules), at_once)]
    passes = count(1)

    def on_pass() -> None:
        if not next(passes) % len(groups):
            on_epoch()

    return [
        fit
        for group in groups
        for fit in _fit_side_by_side(training, validation, group, protocol, on_pass, checkpoint)
    ]


def _fit_side_by_side(
    training: Sequence[Bag],
    validation: Sequence[Bag],
    step_rules: Sequence[StepRule],
    protocol: Protocol,
    on_epoch: Callable[[], object],
    checkpoint: Callable[[], object],
) -> list[Fit]:
    generator, device = torch.Generator().manual_seed(protocol.seed), protocol.device
    feature_count = training[0].features.shape[-1]
    kind = _JoinedLayers if protocol.head is HeadKind.TWO_LAYER else HEADS[protocol.head]
    stack = kind(feature_count, partial(_Copies, len(step_rules), generator))
    if protocol.start:
        for name, parameter in stack.named_parameters():
            parameter.data[:] = protocol.start.get_parameter(name).data
    best = {name: value.clone() for name, value in stack.state_dict().items()}
    with exclusive(device):
        optimizer = _Adam(list(stack.to(device).parameters()), step_rules)
    reference = np.array([bag.stil_percent for bag in validation])
    records = [(0, math.nan, math.inf)] * len(step_rules)

    @torch.no_grad()
    def validated(bag: Bag) -> Tensor:
        checkpoint()
        with exclusive(device):
            return bag.share(stack, parts_at_once=_MAX_PARTS_AT_ONCE).cpu()

    for epoch in range(1, protocol.epochs + 1):
        for index in torch.randperm(len(training), generator=generator).tolist():
            checkpoint()
            bag = training[index]
            with exclusive(device):
                share = bag.share(stack, _sample(bag, protocol.sampled_tiles, generator))
                optimizer.step((share - bag.stil_percent / 100).square().sum())
        predicted = 100 * torch.stack([validated(bag) for bag in validation], 1).double()
        for copy, row in enumerate(predicted.numpy()):
            auc = metrics.value_of(metrics.auc, row, reference)
            error = float(np.mean((row - reference) ** 2))
            if np.isfinite(error) and _merit(auc, error, protocol) > _merit(
                *records[copy][1:], protocol
            ):
                records[copy] = epoch, auc, error
                with exclusive(device):
                    for name, value in stack.state_dict().items():
                        best[name][copy] = value[copy].cpu()
        on_epoch()
    fits = []
    for copy, step_rule in enumerate(step_rules):
        head = HEADS[protocol.head](feature_count)
        head.load_state_dict({name: value[copy] for name, value in best.items()})
        fits.append(Fit(head.eval(), step_rule, *records[copy]))
    return fits


def _merit(auc: float, squared_error: float, protocol: Protocol) -> tuple[float, float]:
    """A few dozen slides tie on AUC in many epochs; the error decides among those."""
    return (auc if protocol.select_on == "auc" and not math.isnan(auc) else 0), -squared_error


def _sample(bag: Bag, tiles: int | None, generator: torch.Generator) -> Tensor | slice:
    if tiles is None or tiles >= len(bag.features):
        return slice(None)
    return torch.randperm(len(bag.features), generator=generator)[:tiles]


class _Copies(nn.Module):
    """Linear layers that all start alike, drawn as `nn.Linear` draws its weights."""

    def __init__(self, copies: int, generator: torch.Generator, inputs: int, outputs: int) -> None:
        super().__init__()
        drawn = (2 * torch.rand(outputs, inputs + 1, generator=generator) - 1) / inputs**0.5
        self.weight = nn.Parameter(drawn[:, 1:].repeat(copies, 1, 1))
        self.bias = nn.Parameter(drawn[:, 0].repeat(copies, 1))

    def forward(self, parts: Tensor) -> Tensor:
        """From (parts, inputs) or (parts, copies, inputs) to (parts, copies, outputs)."""
        if parts.ndim == 2:
            joined = functional.linear(parts, self.weight.flatten(0, 1), self.bias.flatten())
            return joined.unflatten(1, self.bias.shape)
        return torch.baddbmm(self.bias[:, None], parts.transpose(0, 1), self.weight.mT).transpose(
            0, 1
        )


class _JoinedLayers(TwoLayerTilmil):
    """Two layers with nothing between them are one, which is 128 times less work for a tile."""

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        weight = self.get_parameter("score.weight") @ self.get_parameter("hidden.weight")
        bias = self.score(self.get_parameter("hidden.bias")[None])[0, :, 0]
        return functional.linear(features, weight[:, 0], bias).sigmoid(), self._weights(features)


class _Adam:
    """`torch.optim.Adam`, with a learning rate and an L2 penalty for each copy."""

    def __init__(self, parameters: list[nn.Parameter], step_rules: Sequence[StepRule]) -> None:
        self._parameters = parameters
        self._rates = parameters[0].new_tensor([[each.learning_rate] for each in step_rules])
        self._l2s = parameters[0].new_tensor([[each.l2] for each in step_rules])
        self._values = [each.detach().flatten(1) for each in parameters]
        self._means = [torch.zeros_like(each) for each in self._values]
        self._squares = [torch.zeros_like(each) for each in self._values]
        self._steps = 0

    def step(self, loss: Tensor) -> None:
        self._steps += 1
        first, second = _ADAM_BETAS
        gradients = torch.autograd.grad(loss, self._parameters)
        for value, gradient, mean, square in zip(
            self._values, gradients, self._means, self._squares, strict=True
        ):
            gradient = gradient.flatten(1).addcmul(self._l2s, value)
            mean.lerp_(gradient, 1 - first)
            square.lerp_(gradient.square_(), 1 - second)
            spread = square.div(1 - second**self._steps).sqrt_().add_(_ADAM_EPSILON)
            value.addcdiv_(mean * self._rates, spread, value=-1 / (1 - first**self._steps))
