"""What the tissue in a bed is like, whichever head is to score it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from napari_weakstil.features.grid import TileGrid, Tiles
from napari_weakstil.model.embedding import SIZE_RATIOS, Flaw
from napari_weakstil.model.rules import InspectionRule, Limits
from napari_weakstil.model.spec import LYMPHOCYTE_AREA_UM2
from napari_weakstil.model.square_features import Tally
from napari_weakstil.scoring.tile_map import Squares


@dataclass(frozen=True, eq=False)
class LeftOut:
    """The tissue in a bed that cannot be read. Arrays have one row for each tile with any."""

    grid: TileGrid
    tiles: Tiles
    share: Squares
    flaws: NDArray[np.uint8]

    def __len__(self) -> int:
        return len(self.tiles)

    @cached_property
    def areas_mm2(self) -> dict[Flaw, float]:
        """The largest first."""
        squares = np.bincount(self.flaws.ravel(), self.share.ravel())
        order = np.argsort(-squares, kind="stable")
        return {Flaw(i): self.grid.squares_mm2(squares[i]) for i in order.tolist() if squares[i]}

    def picture(self) -> NDArray[np.float32]:
        """The `Flaw` of each of the slide's squares, and NaN where there is none."""
        flaws = np.where(self.share > 0, self.flaws, np.nan).astype(np.float32)
        return self.grid.paint(self.tiles, flaws)


@dataclass(frozen=True, eq=False)
class Findings:
    grid: TileGrid
    limits: Limits
    readable_mm2: float
    left_out: LeftOut
    size_ratio: float
    """How large the nuclei look, against what the pixel size promises. 1 unless plainly not."""
    totals: NDArray[np.float64] | None
    """The sum of each `Tally` over the readable tissue, if the encoder counts nuclei."""

    @property
    def tissue_mm2(self) -> float:
        return self.readable_mm2 + sum(self.left_out.areas_mm2.values())

    @property
    def left_out_share(self) -> float:
        return 1 - self.readable_mm2 / self.tissue_mm2

    @property
    def stroma_share(self) -> float | None:
        return self._ratio(Tally.STROMA, Tally.TISSUE)

    @property
    def lymphocytes_per_mm2(self) -> float | None:
        """Those in the stroma, over its area."""
        per_square = self._ratio(Tally.STROMAL_LYMPHOCYTES, Tally.STROMA)
        return per_square and per_square / self.grid.squares_mm2(1)

    @property
    def detectil_percent(self) -> float | None:
        """Equation 1 of the paper, from the encoder's lymphocyte count, over the bed's tissue."""
        per_square = self._ratio(Tally.LYMPHOCYTES, Tally.TISSUE)
        return per_square and per_square * LYMPHOCYTE_AREA_UM2 / 1e4 / self.grid.squares_mm2(1)

    def _ratio(self, counted: Tally, over: Tally) -> float | None:
        if self.totals is None or not self.totals[over]:
            return None
        return float(self.totals[counted] / self.totals[over])


def size_ratio(
    evidence: NDArray[np.float32], tissue: NDArray[np.float64], rule: InspectionRule
) -> float:
    """From each tile's `size_evidence` and its amount of readable tissue."""
    # Tiles without nuclei have no opinion, and must not outvote the others.
    weights = tissue * np.ptp(evidence, axis=1)
    total = weights @ evidence
    is_plain = total.max() > rule.min_size_evidence * weights.sum()
    return SIZE_RATIOS[total.argmax()] if is_plain else 1
