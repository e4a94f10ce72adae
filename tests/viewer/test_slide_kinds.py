import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from napari_weakstil import WHOLE_TISSUE, open_slide, score_slide
from napari_weakstil.features.cache_space import cache_entries
from napari_weakstil.study.work import WorkFile
from tests.slide.layouts import ome_tiff, ome_zarr, plain_tiff
from tests.slides import write_aperio


@pytest.mark.parametrize("through_napari", [False, True])
def test_ome_slides_open_and_score_as_in_python(window, painted_picture, tmp_path, through_napari):
    for path in (ome_zarr(tmp_path, painted_picture), ome_tiff(tmp_path, painted_picture, "RGB")):
        if through_napari:
            window.viewer.open(path, plugin="napari-weakstil")
        else:
            window.panel.open_path(path)
        window.settle()
        window.press(window.panel.bed.whole_tissue)
        assert window.settle().stil_percent == score_slide(path, WHOLE_TISSUE).stil_percent
        names = [layer.name for layer in window.viewer.layers]
        assert names == [path.name, "sTIL heatmap", "Left out", "Evidence", "Tumor bed"]


def test_a_16_bit_image_is_shown_and_gets_no_number(
    window, painted_picture, painted_slide, tmp_path
):
    window.open(painted_slide)
    window.controller.edit_bed(WHOLE_TISSUE)
    assert window.settle()
    window.open(plain_tiff(tmp_path, painted_picture.astype(np.uint16) * 16))
    assert "16-bit" in window.panel.notices.pixel_size.question.text()
    assert np.isnan(window.viewer.layers["sTIL heatmap"].data).all()
    assert window.box((100, 100), (900, 900)) is None
    assert window.viewer.screenshot(flash=False).std() > 10


def test_closing_the_window_during_a_run_ends_the_process_and_keeps_the_bed(
    painted_picture, tmp_path
):
    path = write_aperio(
        tmp_path / "a.svs", painted_picture[:960, :1440], 0.5, size=(40_000, 40_000)
    )
    program = """
import pathlib, sys, napari, napari_weakstil as w, shapely
from qtpy.QtCore import QTimer
from tests.viewer.window import Window, wait_until
window = Window()
window.open(pathlib.Path(sys.argv[1]))
window.controller.edit_bed(w.TumorBed((shapely.box(0, 0, 40_000, 40_000),)))
wait_until(lambda: window.state.progress and window.state.progress.estimate)
QTimer.singleShot(0, window.panel.window().close)
napari.run()
"""
    command = [sys.executable, "-c", program, path]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    assert WorkFile(open_slide(path)).load().bed.area.area == 40_000**2
    assert 0 < sum(entry.size_bytes for entry in cache_entries()) / 1792 < 3000
