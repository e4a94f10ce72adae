"""What a reader checks a score against: telling tiles, and what each exclusion does."""

from dataclasses import dataclass

import numpy as np

from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.tile_map import MIN_SHOWN_STROMA_SHARE
from napari_weakstil.slide.base import Pixels
from napari_weakstil.slide.overview import read_scaled

# Slivers at the bed's outline have the most extreme scores and show the least.
_MIN_EXAMPLE_TISSUE_SHARE = 0.5


@dataclass(frozen=True)
class ExampleTile:
    x_px: int
    y_px: int
    size_px: tuple[int, int]
    percent: float
    pixels: Pixels


@dataclass(frozen=True)
class ExclusionEffect:
    name: str
    area_mm2: float
    """Of the part that no other exclusion takes from the bed."""
    points: float | None
    """The score with this exclusion less the score without it, if there are both."""


def example_tiles(score: SlideScore, count: int, side_px: int) -> dict[str, list[ExampleTile]]:
    """The highest and lowest tiles that have stroma, and the highest edge tiles."""
    tile_map = score.tile_map
    descending = np.argsort(-tile_map.tile_percent, kind="stable")
    most_tissue = tile_map.tile_tissue.max(initial=0)
    is_telling = tile_map.tile_tissue >= _MIN_EXAMPLE_TISSUE_SHARE * most_tissue
    if tile_map.weight_is_stroma:
        is_telling &= tile_map.tile_weight >= MIN_SHOWN_STROMA_SHARE * tile_map.tile_tissue
    ranked = descending[is_telling[descending]]
    highest = ranked[: min(count, (len(ranked) + 1) // 2)]
    rows = {
        "Highest": highest,
        "Lowest": ranked[len(highest) :][::-1][:count],
        "Edge": descending[tile_map.is_edge[descending]][:count],
    }
    return {name: [_example(score, i, side_px) for i in indices] for name, indices in rows.items()}


def _example(score: SlideScore, index: int, side_px: int) -> ExampleTile:
    tile_map = score.tile_map
    width, height = tile_map.grid.tile_size_px.tolist()
    x, y = tile_map.grid.corners_px(tile_map.tiles[index]).tolist()
    box = x // width * side_px, y // height * side_px, side_px, side_px
    pixels = read_scaled(score.slide, width / side_px, *box, height / width)
    return ExampleTile(x, y, (width, height), float(tile_map.tile_percent[index]), pixels)
