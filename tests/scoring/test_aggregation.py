import math
from functools import partial

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_weakstil.features.grid import TileGrid
from napari_weakstil.features.order import even_blocks, reading_order
from napari_weakstil.features.selection import touched_tiles
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import Model
from napari_weakstil.model.heads import Tilmil
from napari_weakstil.model.spec import EncoderSpec, ModelCard
from napari_weakstil.scoring.heatmap import LITTLE_STROMA, HeatmapKind, heatmap
from napari_weakstil.scoring.progress import estimate_score
from napari_weakstil.scoring.scorer import apply_head
from napari_weakstil.scoring.square_table import SquareTable, tile_map_of
from napari_weakstil.scoring.tile_map import TileMap
from tests.scoring.embeddings import clean_embedding

GRID = TileGrid(40 * 512, 30 * 512, 0.5)


def tile_map(tiles, score, weight=1.0, counted=1.0):
    squares = (np.broadcast_to(np.float32(x), (len(tiles), 8, 8)) for x in (counted, weight, score))
    return TileMap(GRID, np.array(tiles), *squares, np.zeros(len(tiles), np.float32), True)


def test_equation_2_of_the_paper_by_hand():
    head = Tilmil(2)
    head.load_state_dict(
        {"score.weight": torch.tensor([[1.0, -2.0]]), "score.bias": torch.tensor([0.5])}
    )
    model = Model(
        ModelCard("", "", ""), Encoder(EncoderSpec("", "pooled", "a", (4,), 512, 1), {}), head
    )
    # wᵀh + b is 0, ln 3 and −ln 9, so the tiles score 1/2, 3/4 and 1/10.
    features = np.float32([[1.5, 1], [math.log(3) - 0.5, 0], [-0.5, math.log(3)]])
    table = SquareTable(model.encoder.spec, GRID, partial(apply_head, model))
    table.add(np.arange(3), clean_embedding(features[:, None, None]))

    whole = tile_map_of(
        table.in_bed(touched_tiles(shapely.box(0, 0, 1536, 512), GRID)), model.weighs_by_stroma
    )
    assert whole.tile_percent == pytest.approx([50, 75, 10])
    assert whole.stil_percent() == pytest.approx(45)
    halved = tile_map_of(
        table.in_bed(touched_tiles(shapely.box(0, 0, 1280, 512), GRID)), model.weighs_by_stroma
    )
    assert halved.stil_percent() == pytest.approx((50 + 75 + 10 / 2) / 2.5)
    assert halved.tile_percent.mean() == pytest.approx(45)


@given(st.integers(0, 2**32 - 1), st.integers(1, 20))
def test_the_headline_is_the_formula_over_all_squares(seed, count):
    s, w, c = np.random.default_rng(seed).random((3, count, 8, 8))
    expected = 100 * (c * w * s).sum() / (c * w).sum()
    assert tile_map(range(count), s, w, c).stil_percent() == pytest.approx(expected, rel=1e-5)


def test_tiles_are_256_microns_at_any_resolution():
    assert [TileGrid(1, 1, mpp).tile_px for mpp in (0.5, 0.265, 1.302)] == [512, 966, 197]


@given(st.sets(st.integers(0, 1199)), st.sampled_from([1, 4]))
def test_the_order_visits_each_tile_once(tiles, block_side):
    blocks = reading_order(np.array(sorted(tiles), int), GRID, block_side)
    assert sorted(tile for block in blocks for tile in block) == sorted(tiles)
    assert all(len(block) <= block_side**2 for block in blocks)


def test_the_first_tiles_are_spread_over_the_bed():
    x, y = GRID.corners_px(np.concatenate(even_blocks(np.arange(1200), GRID, 1)[:48])).T
    counts, _, _ = np.histogram2d(x, y, 2, [(0, GRID.width_px), (0, GRID.height_px)])
    assert counts == pytest.approx(np.full((2, 2), 12), abs=3)


@pytest.mark.parametrize("draws", [36, 40, 76, 100])
def test_the_provisional_interval_holds_the_final_score(draws):
    blocks = reading_order(np.arange(1200), GRID, 3)[:draws]
    order = np.concatenate(blocks)
    draw_of_tile = np.arange(draws).repeat([len(block) for block in blocks])
    covered = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        s = (np.arange(1200) % 40 / 40 * random.random(1200))[:, None, None]
        w = random.random(1200)[:, None, None]
        estimate = estimate_score(
            tile_map(order, s[order], w[order]), draw_of_tile, draws, len(order) / 1200
        )
        covered += (
            estimate.low_percent
            < tile_map(range(1200), s, w).stil_percent()
            < estimate.high_percent
        )
        assert estimate.high_percent - estimate.low_percent < 30
    assert covered >= 92


def test_cached_tiles_do_not_bias_the_estimate():
    """100 cold tiles are cached; 20 of 300 new, hot ones are done."""
    scores = np.r_[np.zeros(100), np.full(20, 0.8)][:, None, None]
    draws = np.r_[np.full(100, -1), np.arange(20)]
    assert estimate_score(
        tile_map(range(120), scores), draws, 20, 20 / 300
    ).percent == pytest.approx(60)


def test_squares_without_stroma_get_no_color_and_glass_gets_nothing():
    squares = tile_map(
        [0, 1, 2], 0.9, np.reshape([1, 0.02, 1], (3, 1, 1)), np.reshape([1, 1, 0.01], (3, 1, 1))
    )
    for kind in (HeatmapKind.TILES, HeatmapKind.SQUARES):
        np.testing.assert_allclose(
            heatmap(squares, kind)[0, :24:8], [90, LITTLE_STROMA, np.nan], rtol=1e-5
        )
