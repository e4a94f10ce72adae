"""Heads give each cell a score and a weight."""

import torch
from torch import Tensor, nn


class Tilmil(nn.Module):
    """Equation 2 of the paper: a linear layer and a sigmoid, and every weight 1."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.score = nn.Linear(features, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        scores = self.score(features)[..., 0].sigmoid()
        return scores, self.weights(features)

    def weights(self, features: Tensor) -> Tensor:
        return torch.ones_like(features[..., 0])


class GatedTilmil(Tilmil):
    """The paper's proposed remedy for dilution: a cell weighs as much as it has stroma."""

    def __init__(self, features: int) -> None:
        super().__init__(features)
        self.gate = nn.Linear(features, 1)

    def weights(self, features: Tensor) -> Tensor:
        stroma_share: Tensor = self.gate(features)[..., 0].sigmoid()
        return stroma_share


HEADS: dict[str, type[Tilmil]] = {"tilmil": Tilmil, "gated-tilmil": GatedTilmil}
