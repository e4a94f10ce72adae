"""What an encoder and its inspector make of some tiles: all that scoring needs from the pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from napari_weakstil.model.points import Points

SIZE_RATIOS = (0.25, 0.5, 1, 2, 4)
"""How large the tissue may look, against what its pixel size promises."""

PATCHES_PER_TILE = 4
COLOR_LOOKS = 6


class Flaw(IntEnum):
    """Why tissue cannot be read."""

    NONE = 0
    OUT_OF_FOCUS = 1
    UNDER_PEN = 2
    FOLDED = 3
    TOO_DARK = 4
    TOO_FADED = 5
    OTHER_STAIN = 6
    """Judged for a bed as a whole, and not square by square."""
    DAMAGED = 7
    """The file cannot be decoded there, so all of it is taken for tissue."""

    @property
    def words(self) -> str:
        return "not H&E" if self is Flaw.OTHER_STAIN else self.name.lower().replace("_", " ")


SPOILING_FLAWS = tuple(Flaw)[Flaw.OUT_OF_FOCUS : Flaw.OTHER_STAIN]
"""Those that the inspector finds square by square."""


@dataclass(frozen=True)
class Embedding:
    """Each array has one row a tile."""

    features: NDArray[np.float32]
    """(tiles, g, g, features)"""
    tissue: NDArray[np.float32]
    """(tiles, 8, 8): the share of each 32 µm square that is tissue, readable or not."""
    flaws: NDArray[np.uint8]
    """(tiles, 8, 8): a `Flaw`. The features of a flawed square mean nothing."""
    other_stain: NDArray[np.float32]
    """(tiles,): the probability that its tissue is not H&E."""
    size_evidence: NDArray[np.float32]
    """(tiles, 5): the log odds of each of `SIZE_RATIOS` against 1, over its readable tissue."""
    tallies: NDArray[np.float32]
    """(tiles, 8, 8, `Tally`), or (tiles, 8, 8, 0) if the encoder counts no nuclei."""
    points: Points
    """(tiles, 64, 64), or (tiles, 0, 0) if the encoder marks no nuclei."""
    looks: NDArray[np.float16]
    """(tiles, 4, 4, n): for each 64 µm patch, some of the network's activations, then its color.

    They decide no score, and serve only to find similar places.
    """

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def joined(cls, parts: Sequence["Embedding"]) -> "Embedding":
        names = (field.name for field in fields(cls))
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def at(self, index: NDArray[np.bool_] | NDArray[np.intp] | slice) -> "Embedding":
        return Embedding(*(getattr(self, field.name)[index] for field in fields(self)))
