"""The tiles that a reader checks a score against, each with its evidence."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from napari_weakstil.results.evidence import Evidence
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.slide.base import Pixels
from napari_weakstil.slide.overview import read_scaled


@dataclass(frozen=True)
class ExampleTile:
    tile: int
    box_px: tuple[int, int, int, int]
    percent: float
    pixels: Pixels


def example_tiles(
    score: SlideScore, count: int, side_px: int, with_marks: bool = False, as_in_paper: bool = False
) -> dict[str, list[ExampleTile]]:
    """The highest, the lowest and the highest edge tiles. The paper's method counts slivers too."""
    tile_map = score.tile_map
    descending = np.argsort(-tile_map.tile_percent, kind="stable")
    ranked = descending if as_in_paper else descending[tile_map.is_telling[descending]]
    highest = ranked[: min(count, (len(ranked) + 1) // 2)]
    rows = {
        "Highest": highest,
        "Lowest": ranked[len(highest) :][::-1][:count],
        "Edge": ranked[tile_map.is_edge[ranked]][:count],
    }
    return {
        name: [_example(score, index, side_px, with_marks) for index in indices]
        for name, indices in rows.items()
    }


def _example(score: SlideScore, index: int, side_px: int, with_marks: bool) -> ExampleTile:
    tile_map, tile = score.tile_map, score.tile_map.tiles[index]
    width, height = tile_map.grid.tile_size_px.tolist()
    x, y = tile_map.grid.corners_px(tile).tolist()
    box, box_px = (x // width * side_px, y // height * side_px), (x, y, x + width, y + height)
    pixels = read_scaled(score.slide, width / side_px, *box, side_px, side_px, height / width)
    if with_marks:
        evidence = Evidence(tile_map, score.findings.left_out, score.marks, score.bed.excluded)
        drawn = Image.fromarray(evidence.picture(box_px, (side_px, side_px), has_tile_frames=False))
        picture = Image.fromarray(pixels)
        picture.paste(drawn, mask=drawn)
        pixels = np.asarray(picture)
    return ExampleTile(int(tile), box_px, float(tile_map.tile_percent[index]), pixels)
