"""Speed may not change the answer: every path agrees with OpenSlide and float32."""

from functools import partial

import numpy as np
import pytest
from PIL import Image

from napari_weakstil import WHOLE_TISSUE, open_slide, score_slide
from napari_weakstil.features.grid import TileGrid
from napari_weakstil.features.selection import TileSelector
from napari_weakstil.scoring.scorer import apply_head
from napari_weakstil.scoring.square_table import SquareTable, tile_map_of
from napari_weakstil.slide.tiles import TileReader
from tests.slide.test_tiles import DEVICES
from tests.slides import write_aperio


def plain_tile_map(slide, model):
    grid = TileGrid.of(slide)
    spec = model.encoder.spec
    selection = TileSelector(slide, spec).select(WHOLE_TISSUE)
    reader = TileReader(slide, grid.tile_px, spec.input_px, exact=True)
    pixels, _ = reader.read(grid.corners_px(selection.tiles))
    table = SquareTable(spec, grid, partial(apply_head, model))
    table.add(selection.tiles, model.encoder.build_embedder()(pixels))
    return tile_map_of(table.in_bed(selection), model.weighs_by_stroma)


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.mark.parametrize(
    ("mpp", "layout", "downsamples"),
    [
        (0.5, "rgb", (1, 4)),
        (0.465, "ycbcr", (1, 4)),
        (0.2527, "rgb", (1, 4)),
        (0.2273, "ycbcr", (1,)),
        (0.5, "jpeg2000", (1, 4)),
    ],
)
def test_within_half_a_point_and_two_for_a_tile(
    tissue_picture, model, tmp_path, device, mpp, layout, downsamples
):
    tissue = Image.fromarray(tissue_picture[512:-512, 512:-512])
    scan = tissue.resize(
        [round(side * 0.5 / mpp) for side in tissue.size], Image.Resampling.BICUBIC
    )
    path = write_aperio(tmp_path / "a.svs", np.asarray(scan), mpp, None, layout, downsamples)
    fast = score_slide(path, WHOLE_TISSUE, model=model, device=device)
    plain = plain_tile_map(open_slide(path), model)
    assert fast.tile_map.tiles.tolist() == plain.tiles.tolist()
    assert fast.stil_percent == pytest.approx(plain.stil_percent(), abs=0.5)
    assert fast.tile_map.tile_percent == pytest.approx(plain.tile_percent, abs=2)
