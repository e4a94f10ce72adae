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

    def share(
        self, head: Head, tiles: Tensor | slice = slice(None), parts_at_once: int = 2**31
    ) -> Tensor:
        """The score from 0 to 1, once for each copy that the head holds, on the head's device."""
        device = head.get_parameter("score.weight").device
        counted = self.counted[tiles].reshape(-1, 1).to(device)
        features = self.features[tiles].flatten(0, 1)
        outputs = [head(each.to(device)) for each in features.split(parts_at_once)]
        scores, weights = (
            (each[0] if len(each) == 1 else torch.cat(each)).reshape(len(counted), -1)
            for each in zip(*outputs, strict=True)
        )
        return stil_share(counted, weights, scores)

    @torch.no_grad()
    def predicted_percent(self, head: Head) -> float:
        return 100 * self.share(head).item()
