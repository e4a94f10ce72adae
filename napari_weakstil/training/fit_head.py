"""Fit a TILMIL head to weak labels, as the paper does: Adam, squared error, one bag a step."""

from collections.abc import Sequence

import torch
from torch import Tensor

from napari_weakstil.model.heads import Tilmil

# The paper's settings for in-domain features.
_EPOCHS = 50
_LEARNING_RATE = 5e-3
_L2_PENALTY = 1e-4


def fit_tilmil(bags: Sequence[Tensor], stil_percents: Sequence[float]) -> Tilmil:
    """Each bag is (tiles, features), with one label for the whole bag."""
    head = Tilmil(bags[0].shape[-1])
    for parameter in head.parameters():
        torch.nn.init.zeros_(parameter)
    optimizer = torch.optim.Adam(head.parameters(), _LEARNING_RATE, weight_decay=_L2_PENALTY)
    generator = torch.Generator().manual_seed(0)
    for _ in range(_EPOCHS):
        for index in torch.randperm(len(bags), generator=generator).tolist():
            scores, _ = head(bags[index])
            optimizer.zero_grad()
            ((scores.mean() - stil_percents[index] / 100) ** 2).backward()
            optimizer.step()
    return head.eval()
