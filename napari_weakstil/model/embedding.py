"""What an encoder makes of some tiles: all that scoring needs from their pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Embedding:
    features: NDArray[np.float32]
    """(tiles, g, g, features)"""
    tissue: NDArray[np.float32]
    """(tiles, 8, 8): the share of each 32 µm cell that is tissue. All zero for a glass tile."""

    @classmethod
    def joined(cls, parts: Sequence["Embedding"]) -> "Embedding":
        return cls(
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.tissue for part in parts]),
        )

    def at(self, index: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Embedding":
        return Embedding(self.features[index], self.tissue[index])
