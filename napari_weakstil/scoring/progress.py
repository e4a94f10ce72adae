"""How far a run is, and what its tiles so far say about the whole bed."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_weakstil.scoring.findings import Findings
from napari_weakstil.scoring.formula import stil_share
from napari_weakstil.scoring.nuclei import Marks
from napari_weakstil.scoring.tile_map import TileMap

_MIN_SAMPLES = 12


@dataclass(frozen=True)
class Estimate:
    """A provisional score with its 95% sampling interval. It says nothing of the model's error."""

    percent: float
    low_percent: float
    high_percent: float


@dataclass(frozen=True, eq=False)
class Progress:
    """An unfinished run. It has no score: only `SlideScore` does."""

    done_tiles: int
    total_tiles: int
    """Tiles to embed; those in the cache are not counted."""
    seconds_left: float | None
    estimate: Estimate | None = None
    """Also None while the tiles so far would not be assessable."""
    tile_map: TileMap | None = None
    findings: Findings | None = None
    marks: Marks | None = None


def estimate_score(
    tile_map: TileMap, draw_of_tile: NDArray[np.intp], draws: int, drawn_share: float
) -> Estimate | None:
    """Extend a sample to the tiles that are still to come, as a ratio estimate.

    `draw_of_tile` numbers the `draws` blocks that were sampled, and is -1 for cached tiles.
    Those are a part of the bed that is fully known, and say nothing about the rest.
    """
    # Late, since a slide in the cache needs no estimate and the import is slow.
    from scipy.special import stdtrit

    weights = tile_map.tile_weight
    weight, weighted = (
        np.bincount(draw_of_tile + 1, values, draws + 1)
        for values in (weights, weights * tile_map.tile_percent)
    )
    informative = np.count_nonzero(weight[1:])
    if informative < _MIN_SAMPLES:
        return None
    total_weight = weight[0] + weight[1:].sum() / drawn_share
    stands_for = np.where(draw_of_tile < 0, 1, 1 / drawn_share)
    percent = stil_share(stands_for, weights, tile_map.tile_percent)
    residuals = weighted[1:] - percent * weight[1:]
    error = np.sqrt(draws * (1 - drawn_share) * residuals.var(ddof=1)) / drawn_share / total_weight
    # A few blocks among single tiles outweigh them, and count as fewer samples (Satterthwaite).
    effective = (weight[1:] ** 2).sum() ** 2 / (weight[1:] ** 4).sum()
    margin = stdtrit(max(effective - 1, 2), 0.975) * error
    return Estimate(
        float(percent), float(max(percent - margin, 0)), float(min(percent + margin, 100))
    )
