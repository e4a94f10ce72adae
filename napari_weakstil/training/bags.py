"""What weak labels are attached to: a slide's tiles, as features."""

from dataclasses import dataclass

import torch
from torch import Tensor

from napari_weakstil.model.heads import Head
from napari_weakstil.scoring.formula import stil_share


@dataclass(frozen=True, eq=False)
class Bag:
    slide: str
    patient: str
    stil_percent: float
    features: Tensor
    """(tiles, parts, features)"""
    counted: Tensor
    """(tiles, parts): the c of the score's formula."""
    stratum: str = ""
    fingerprint: str = ""
    detectil_percent: float | None = None
    bed_source: str = ""
    """Empty for a feature file."""

    def share(self, head: Head, tiles: Tensor | slice = slice(None)) -> Tensor:
        """The score from 0 to 1, once for each copy that the head holds."""
        counted = self.counted[tiles].reshape(-1, 1)
        scores, weights = head(self.features[tiles].flatten(0, 1))
        return stil_share(counted, weights.view(len(counted), -1), scores.view(len(counted), -1))

    @torch.no_grad()
    def predicted_percent(self, head: Head) -> float:
        return 100 * self.share(head).item()
