"""On rendered pixels, the heatmap lies exactly on its tissue."""

import numpy as np
import pytest
import shapely

from napari_weakstil import TumorBed
from napari_weakstil.viewer.state import View
from tests.slide.layouts import plain_tiff
from tests.slides import write_aperio
from tests.viewer.window import pause

TILE_PX = 966
HOT = np.array([9, 2, 10, 3]) * TILE_PX


def extent(mask):
    rows, columns = (
        np.flatnonzero(mask.mean(axis) > 0.5 * mask.mean(axis).max()) for axis in (1, 0)
    )
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])


@pytest.mark.parametrize("aspect", [1, 2])
def test_one_tile_in_the_last_full_column_at_three_zooms(
    window, painted_picture, painted_slide, tmp_path, aspect
):
    """The slide is 10.5 tiles wide, with odd sides and a scale that is no power of two."""
    # Its layers go on to the next slide.
    window.open(painted_slide)
    rows = np.array([1, 1 / aspect] * 2)
    picture = np.full((4 * TILE_PX + 3, int(10.5 * TILE_PX), 3), 244, np.uint8)
    picture[HOT[1] : HOT[3], HOT[0] : HOT[2]] = np.tile(painted_picture[512:], (2, 1, 1))[
        :TILE_PX, :TILE_PX
    ]
    window.open(
        write_aperio(tmp_path / "a.svs", picture, 0.265)
        if aspect == 1
        else plain_tiff(tmp_path, picture[::aspect], 0.265, 0.265 * aspect, tile=(256, 256))
    )
    window.controller.edit_bed(TumorBed((shapely.box(*rows * (7000, 1500, 10100, 3500)),)))
    assert window.settle().tile_map.grid.tile_px == TILE_PX
    viewer, canvas = window.viewer, window.panel.canvas
    viewer.layers["Tumor bed"].visible = False
    viewer.canvas.overlays.scale_bar.visible = viewer.layers["sTIL heatmap"].colorbar.visible = (
        False
    )

    for side_px in (9000, 2500, 1100):
        center = (HOT[:2] + HOT[2:]) / 2
        canvas.camera.fly_to(rows * [*(center - side_px / 2), *(center + side_px / 2)], margin=0)
        shots = []
        for shows_heatmap in (False, True):
            window.controller.update(
                view=View(opacity=1, shows_heatmap=shows_heatmap, shows_evidence=False)
            )
            window.settle()
            pause(200)
            shots.append(viewer.screenshot(flash=False)[..., :3].astype(int))
        bare, covered = shots
        # The heatmap's label, which comes and goes with it.
        covered[:50, :140] = bare[:50, :140]
        tissue = extent(bare[..., 0] - bare[..., 1] + bare[..., 2] - bare[..., 1] > 25)
        heat = extent(np.abs(covered - bare).sum(-1) > 30)
        expected = np.concatenate([window.on_screen(each) for each in (rows * HOT).reshape(2, 2)])
        assert heat == pytest.approx(expected, abs=1.01)
        assert heat == pytest.approx(tissue, abs=2.01)
