"""The plugin among napari's own menus, layers and docks."""

import json
import re
import subprocess
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
import shapely
from qtpy.QtCore import QMimeData, QPointF, Qt, QUrl
from qtpy.QtGui import QDropEvent
from qtpy.QtWidgets import QTextBrowser
from superqt.utils._ensure_thread import CallCallable

from napari_weakstil import WHOLE_TISSUE, TumorBed, read_bed, write_bed
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.study.reading import Blinding
from napari_weakstil.study.work import WorkFile
from napari_weakstil.viewer.reader import panel_of
from napari_weakstil.viewer.state import Settings
from napari_weakstil.viewer.widgets.panel import Panel
from tests.viewer.window import LEFT, NO_MODIFIER, pause

BED = TumorBed((shapely.box(100, 100, 1400, 900),))


def test_reader_opens_a_lazy_layer_in_microns_that_the_panel_takes_over(
    window, painted_slide, tmp_path
):
    (layer,) = window.viewer.open(painted_slide, plugin="napari-weakstil")
    assert layer.multiscale
    assert type(layer.data[0]).__module__.startswith("dask")
    assert (tuple(layer.scale), str(layer.units[0])) == ((0.5, 0.5), "micrometer")
    window.settle()
    write_bed(BED, tmp_path / "bed.geojson", None)
    window.viewer.open(tmp_path / "bed.geojson", plugin="napari-weakstil")
    assert window.settle().bed == BED
    assert window.viewer.layers[0] is layer


def test_a_second_slide_replaces_the_first_with_its_own_pixels(window, painted_picture, tmp_path):
    shots = []
    for folder, picture in (("a", painted_picture), ("b", painted_picture[::-1])):
        window.viewer.open(
            write_slide(tmp_path / folder / "x.tiff", picture, 0.5), plugin="napari-weakstil"
        )
        assert window.settle() is None
        shots.append(window.viewer.screenshot(flash=False).astype(int))
        window.controller.edit_bed(BED)
        window.settle()
    assert len(window.viewer.layers) == 5
    assert np.abs(shots[0] - shots[1]).mean() > 5


def test_save_writes_the_bed_and_the_tiles_for_qupath(window, painted_slide, tmp_path):
    window.open(painted_slide)
    window.controller.edit_bed(BED)
    score = window.settle()
    for name in ("Tumor bed", "sTIL heatmap"):
        window.viewer.layers[name].save(str(tmp_path / f"{name}.geojson"), plugin="napari-weakstil")
    assert read_bed(tmp_path / "Tumor bed.geojson", score.slide) == BED
    tiles = json.loads((tmp_path / "sTIL heatmap.geojson").read_text())["features"]
    percents = [tile["properties"]["measurements"]["stil_percent"] for tile in tiles]
    assert percents == score.tile_map.tile_percent.tolist()


def test_dropping_a_slide_with_its_outline(window, painted_slide, tmp_path):
    write_bed(BED, tmp_path / "bed.geojson", None)
    files = QMimeData()
    files.setUrls(
        [QUrl.fromLocalFile(str(path)) for path in (tmp_path / "bed.geojson", painted_slide)]
    )
    window.panel.dropEvent(
        QDropEvent(QPointF(), Qt.DropAction.CopyAction, files, LEFT, NO_MODIFIER)
    )
    assert window.settle().bed == BED


def test_layers_cannot_be_moved_and_come_back_when_deleted(window, painted_slide):
    window.open(painted_slide)
    window.controller.edit_bed(BED)
    window.settle()
    layers = window.viewer.layers
    extents = [layer.extent.world.copy() for layer in layers]
    for layer in layers:
        layer.translate, layer.scale, layer.rotate = (50, 50), (3, 3), 30
    assert np.allclose([layer.extent.world for layer in layers], extents)
    layers.remove("Tumor bed")
    assert window.settle().bed == BED
    assert layers["Tumor bed"].nshapes == 1
    layers.remove(layers[0])
    assert window.settle() is None
    assert not layers


def test_removing_the_panel_stops_the_run_and_frees_the_slide(window, painted_slide):
    window.open(painted_slide)
    slide = window.state.document.slide
    window.controller.edit_bed(WHOLE_TISSUE)
    window.viewer.window.remove_dock_widget(window.panel)
    pause(500)
    assert window.state.score is None
    assert [layer.name for layer in window.viewer.layers] == [painted_slide.name]
    WorkFile(slide).claim()


def test_the_plugins_menu_toggles_the_one_panel_and_blind_mode_outlives_it(window):
    main_window = window.panel.window()
    window.controller.configure(Settings(blinding=Blinding.REVEALED))
    (action,) = (a for a in window.viewer.window.plugins_menu.actions() if "sTIL" in a.text())
    action.trigger()
    assert main_window.findChildren(Panel) == [window.panel]
    window.viewer.window.remove_dock_widget(window.panel)
    window.panel = panel_of(window.viewer)
    assert window.panel.controller.state.settings.blinding is Blinding.REVEALED


def test_slices_reach_the_window_without_a_qobject_on_their_thread(
    window, painted_slide, monkeypatch
):
    made_on = []
    create = CallCallable.__init__
    monkeypatch.setattr(
        CallCallable,
        "__init__",
        lambda *a, **k: made_on.append(threading.current_thread()) or create(*a, **k),
    )
    window.open(painted_slide)
    assert set(made_on) <= {threading.main_thread()}
    assert window.viewer.screenshot(flash=False)[..., :3].mean() > 80


def test_the_panel_fits_a_laptop_and_shows_the_model_card(window):
    window.viewer.open_sample("napari-weakstil", "synthetic")
    assert window.settle().tiles > 50
    assert "Synthetic" in window.panel.notices.caption.text()
    assert window.panel.window().height() <= 768
    assert window.panel.scroll.verticalScrollBar().maximum() == 0
    window.panel.settings.fold.expand(animate=False)
    pause(50)
    window.press(window.panel.settings.card_button)
    assert "Abousamra" in window.panel.settings.findChild(QTextBrowser).toPlainText()
    window.panel.settings.cutoff.value = 90
    assert window.panel.score.verdict.text() == "Low (≤ 90%)"


@pytest.mark.parametrize(("name", "calls"), [("dilution", "Low High"), ("edge-tiles", "High Low")])
def test_a_lesson_opens_on_the_wrong_call_and_the_remedy_puts_it_right(window, name, calls):
    window.viewer.open_sample("napari-weakstil", name)
    window.settle()
    lesson, section = window.panel.notices.lesson, window.panel.score
    wrong = section.verdict.text()
    if name == "edge-tiles":
        marks, tile_map = window.state.evidence.marks, window.state.tile_map
        hot = replace(marks, tiles=tile_map.tiles[tile_map.tile_percent > 50])
        assert sum(each.weights.sum() for each in hot.batches()) < len(hot.tiles)
    window.press(lesson.remedy)
    score = window.settle()
    assert f"{wrong.split()[0]} {section.verdict.text().split()[0]}" == calls
    assert score.stil_percent == pytest.approx(window.state.lesson.answer_percent, abs=20)
    if name == "dilution":
        assert (
            f"paper {score.tile_mean_percent:.0f}%, remedy {score.stil_percent:.0f}%"
            in lesson.diluted.words
        )
        lesson.solid.setValue(0)
        paper, remedy = map(int, re.findall(r"\d+", lesson.diluted.words)[1:])
        assert (paper > 2 * score.tile_mean_percent, abs(remedy - score.stil_percent) < 6) == (
            True,
            True,
        )


def test_edge_tiles_are_outlined_and_counted(window):
    window.viewer.open_sample("napari-weakstil", "edge-tiles")
    score = window.settle()
    window.panel.review.fold.expand(animate=False)
    window.press(window.panel.review.outline_edges)
    assert len(window.viewer.layers["Edge tiles"].data) == 4 * score.edge_tiles > 0
    figures = window.panel.review.figures
    assert f"With them {score.tile_mean_percent:.1f}%" in figures.text()
    window.controller.update(paper_method=False)
    assert f"without them {score.without_edge_tiles_percent:.1f}%" in figures.text()


def test_a_fresh_process_can_load_the_encoder_after_its_window(painted_slide, tmp_path):
    command = [sys.executable, "-m", "napari_weakstil.cli", "view", painted_slide, "--whole-tissue"]
    assert (
        subprocess.run([*command, "--screenshot", tmp_path / "a.png"], timeout=300).returncode == 0
    )


def test_demo_saves_a_screenshot_and_exits(tmp_path):
    command = [
        sys.executable,
        "-m",
        "napari_weakstil.cli",
        "demo",
        "--screenshot",
        tmp_path / "a.png",
    ]
    subprocess.run(command, check=True, timeout=300)
    assert (tmp_path / "a.png").stat().st_size > 200_000
