"""Three strokes and Find similar, on mosaics of a mimic and true infiltrates.

The model has 0.1.0's encoder, which has seen no mimic. It needs WEAKSTIL_DATA.
"""

import os
import time
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import shapely

from napari_weakstil import WHOLE_TISSUE, Claim, Correction, load_model, open_slide
from napari_weakstil.model.points import Nucleus
from napari_weakstil.recipe.folds import Data
from napari_weakstil.samples.real_tissue import mosaic
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.scoring.scorer import Scorer
from napari_weakstil.scoring.similar import DEFAULT_REACH
from tests.benchmarks.common import scratch

MIMIC_TILES, TRIALS, MIN_ERROR_POINTS = 12, 6, 15


def strokes(tile_map, is_mimic, rng):
    """Each is 155 × 55 µm, across a tile drawn by its share of the error."""
    error = tile_map.tile_weight * tile_map.tile_percent * is_mimic
    for index in rng.choice(len(error), 3, replace=is_mimic.sum() < 3, p=error / error.sum()):
        x, y = tile_map.grid.corners_px(tile_map.tiles[index]) + rng.uniform(160, 352, 2)
        line = shapely.LineString([(x - 100, y), (x + 100, y)])
        yield Correction(line.buffer(55), Claim.NOT_LYMPHOCYTES)


def trials(scorer, group_of_tile):
    before = scorer.score(WHOLE_TISSUE).tile_map
    groups = group_of_tile[before.tiles]

    def by_group(tile_map):
        return np.array([tile_map.stil_percent(groups == g) for g in range(groups.max() + 1)])

    for seed in range(TRIALS if by_group(before)[0] > MIN_ERROR_POINTS else 0):
        painted = tuple(strokes(before, groups == 0, np.random.default_rng(seed)))
        started_at = time.perf_counter()
        score = scorer.score(replace(WHOLE_TISSUE, corrections=painted))
        found = [
            replace(painted[0], area=a) for a in scorer.similar(score, painted[0], DEFAULT_REACH)
        ]
        after = by_group(scorer.score(replace(score.bed, corrections=(*painted, *found))).tile_map)
        moved = np.abs(after - by_group(before))[1:].max()
        yield (
            by_group(before)[0],
            1 - after[0] / by_group(before)[0],
            moved,
            time.perf_counter() - started_at,
        )


def main(folder):
    data = Data.load(Path(os.environ["WEAKSTIL_DATA"]))
    model = load_model(Path(__file__).parents[1] / "releases/0.1.0/ours/model.safetensors")
    tiles = {}
    for each in data.weak:
        if each.picture.size == (512, 512):
            tiles.setdefault((each.whole_kind, each.slide), []).append(np.asarray(each.picture))
    breast = [p.pixels for p in data.patches if p.density_per_mm2(Nucleus.LYMPHOCYTE) > 1500][4:10]
    for (kind, slide), mimics in tiles.items():
        if kind in ("tumor", "cold", "neutrophils", "blood") and len(mimics) >= 3:
            own = [*tiles.get(("inflamed", slide), []), *tiles.get(("lymphoid", slide), [])]
            groups = [mimics[-MIMIC_TILES:], breast, *([own[:4]] if own else [])]
            path = write_slide(
                folder / f"{kind}-{slide}.tiff", mosaic([*chain(*groups)], 1, 0), 0.5
            )
            group_of_tile = np.repeat(range(len(groups)), [len(each) for each in groups])
            if rows := list(trials(Scorer(open_slide(path), model), group_of_tile)):
                error, removed, moved, seconds = np.transpose(rows)
                print(
                    f"{kind}, {slide}{', with its own infiltrate' * bool(own)}: {error[0]:.0f}%, "
                    f"of which {removed.mean():.0%} goes (least {removed.min():.0%}); infiltrates "
                    f"move {moved.mean():.1f} (most {moved.max():.1f}); {seconds.max():.2f} s"
                )


if __name__ == "__main__":
    with scratch() as scratch_folder:
        main(scratch_folder)
