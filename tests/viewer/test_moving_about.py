"""Panning, zooming, keys and the user's own layers, with real input."""

import numpy as np
import pytest
import shapely
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QAbstractButton, QMenu

from napari_weakstil import Exclusion, TumorBed
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.viewer import internals
from napari_weakstil.viewer.tools import Tool
from tests.viewer.window import LEFT, MOVE, NO_BUTTON, PRESS, RELEASE, pause, wait_until

MIDDLE, RIGHT = Qt.MouseButton.MiddleButton, Qt.MouseButton.RightButton
Key = Qt.Key


def test_a_polygon_is_traced_across_three_screens(window, tissue_slide):
    window.open(tissue_slide)
    camera, surface = window.panel.canvas.camera, window.surface
    window.key(Key.Key_4)
    assert window.panel.stage.magnification.text() == "40×"
    corners = [(600, 700), (1100, 650), (1650, 700), (2300, 800), (2300, 1000), (600, 1000)]
    camera.center_on(corners[0])
    assert 3 * np.ptp(camera.box_px[::2]) < 1700

    def with_space():
        QTest.keyPress(surface, Key.Key_Space)
        window.pan((-500, 0))
        QTest.keyRelease(surface, Key.Key_Space)

    pans = [
        with_space,
        lambda: window.pan((-500, 0), MIDDLE),
        lambda: window.key(Key.Key_Right),
        None,
        lambda: window.pan((500, 0), RIGHT),
    ]
    window.key(Key.Key_P)
    window.click(corners[0])
    for corner, pan in zip(corners[1:], pans, strict=True):
        for _ in range(30):
            if not 0 < window.on_screen(corner)[0] < surface.width():
                pan()
        assert 0 < window.on_screen(corner)[0] < surface.width()
        window.click(np.add(corner, (0, -60)))
        window.key(Key.Key_Backspace)
        window.click(corner)
    assert not window.bed.is_defined
    window.key(Key.Key_Return)
    assert np.array(window.settle().bed.regions[0].exterior.coords[:-1]) == pytest.approx(
        np.array(corners), abs=1
    )


def test_a_pan_in_the_middle_of_a_lasso_neither_ends_nor_bends_it(window, painted_slide):
    window.open(painted_slide)
    window.press(window.panel.bed.tools[Tool.LASSO])
    window.drag([(300, 300), (500, 300), (500, 500)], RIGHT)
    assert not window.settle()
    window.panel.canvas.camera.land()
    window.mouse(PRESS, (400, 300), LEFT, LEFT)
    window.mouse(MOVE, (1000, 300), NO_BUTTON, LEFT)
    window.pan((-120, 40), MIDDLE, held=LEFT)
    window.mouse(MOVE, (1000, 800), NO_BUTTON, LEFT)
    QTest.keyPress(window.surface, Key.Key_Space)
    window.mouse(RELEASE, (1000, 800), LEFT, NO_BUTTON)
    window.pan((100, 0))
    QTest.keyRelease(window.surface, Key.Key_Space)
    window.drag([(400, 800), (400, 500)])
    assert (
        window.settle().bed.area.symmetric_difference(shapely.box(400, 300, 1000, 800)).area < 4000
    )

    before = window.bed
    for tool in (Tool.MOVE_POINTS, Tool.REMOVE_POINT, Tool.BRUSH):
        window.press(window.panel.bed.tools[tool])
        center = window.viewer.scene.camera.center
        window.pan((30, 0), MIDDLE)
        assert (window.settle().bed, window.viewer.scene.camera.center != center) == (before, True)


def test_the_brush_follows_the_zoom_and_the_eraser_takes_back(window, painted_slide):
    window.open(painted_slide)
    window.key(Key.Key_B)
    for key, y in ((Key.Key_2, 400), (Key.Key_3, 600)):
        window.key(key)
        window.drag([(650, y), (750, y), (850, y)])
    heights = [np.ptp(each.bounds[1::2]) for each in window.bed.regions]
    assert heights == pytest.approx([72, 36], abs=1)
    window.press(window.panel.bed.tools[Tool.ERASER])
    window.drag([(750, 560), (750, 640)])
    assert len(window.bed.regions) == 3


def test_the_overview_the_zoom_buttons_and_the_ruler(window, tissue_slide):
    window.open(tissue_slide)
    stage, camera = window.panel.stage, window.panel.canvas.camera
    window.press(stage.powers[20])
    at = QPoint(stage.overview.width() // 4, stage.overview.height() // 2)
    QTest.mouseClick(stage.overview, LEFT, pos=at)
    middle = camera.box_px.reshape(2, 2).mean(0)
    assert middle == pytest.approx((3072 / 4, 2560 / 2), abs=25)
    window.press(stage.ruler)
    window.drag([middle, middle + np.array([180, 240])])
    assert (stage.pointer.pad.ruler_words, window.bed.is_defined) == ("150 µm", False)
    window.press(stage.fit)
    assert (camera.box_px[:2] < 0).all()


def test_places_are_right_with_flipped_and_swapped_axes(window, painted_slide):
    window.open(painted_slide)
    camera, seen = window.panel.canvas.camera, []
    window.viewer.mouse_move_callbacks.append(lambda _, event: seen.append(event.position))
    window.viewer.scene.camera.orientation2d = ("up", "right")
    window.viewer.dims.order = (1, 0)
    camera.fly_to((200, 100, 900, 700))
    window.picture()
    window.on_canvas(MOVE, camera.on_screen((400, 300)), NO_BUTTON, NO_BUTTON)
    assert seen[-1] == pytest.approx((150, 200), abs=1)


def test_keys_work_from_any_control_but_not_while_typing(window, painted_slide):
    window.open(painted_slide)
    panel = window.panel
    for control in (panel.score.kind, panel.score.opacity, panel.bed.claim, panel.bed.undo):
        shown = window.state.view.shows_heatmap
        QTest.keyClick(control, Key.Key_H)
        assert window.state.view.shows_heatmap != shown
    QTest.keyClick(panel.score.kind, Key.Key_3)
    QTest.keyClick(panel.score.kind, Key.Key_Home)
    assert (panel.canvas.camera.magnification < 15, panel.score.kind.currentIndex()) == (True, 0)
    panel.reading.fold.expand(animate=False)
    panel.reading.comment.setFocus()
    QTest.keyClicks(panel.reading.comment, "hb 3")
    assert (window.state.document.reading.comment, window.state.pen.tool) == ("hb 3", Tool.PAN)
    for tool in Tool:
        window.controller.use_tool(tool)
        assert "<" not in window.viewer.help != ""


def test_no_control_moves_when_notes_and_exclusions_appear(window, painted_slide):
    def places():
        pause(50)
        sections = (
            getattr(window.panel, name) for name in ("slide", "bed", "score", "reading", "review")
        )
        buttons = [b for section in sections for b in section.findChildren(QAbstractButton)]
        return {b: b.mapTo(window.panel, QPoint()) for b in buttons if b.isVisible()}

    window.open(painted_slide)
    before = places()
    excluded = tuple(Exclusion(shapely.box(x, 0, x + 50, 90)) for x in range(0, 900, 100))
    window.controller.edit_bed(TumorBed((shapely.box(-400, 0, 900, 900),), excluded))
    window.settle()
    window.controller.fail("A long message. " * 30)
    assert window.panel.notices.warnings.text()
    assert places() == before


@pytest.mark.parametrize("kind", ["shapes", "labels"])
def test_a_layer_of_the_users_becomes_the_bed_and_stays_on_top(
    window, painted_slide, painted_picture, tmp_path, kind
):
    window.open(painted_slide)
    placed = {"scale": (4, 4), "translate": (50, 100), "units": ("µm", "µm"), "name": "mine"}
    if kind == "shapes":
        layer = window.viewer.add_shapes([[(9.5, 19.5), (59.5, 99.5)]], **placed)
    else:
        layer = window.viewer.add_labels(np.pad(np.full((50, 80), 3), ((10, 5), (20, 5))), **placed)
    pause(50)
    window.key(Key.Key_B)
    assert window.state.pen.tool is Tool.PAN
    window.press(window.panel.bed.import_button)
    (menu,) = window.panel.bed.findChildren(QMenu)
    menu.actions()[1].trigger()
    menu.close()
    assert window.settle().bed.area.bounds == pytest.approx((356.5, 176.5, 996.5, 576.5), abs=1)

    window.open(write_slide(tmp_path / "next.tiff", painted_picture[::-1], 0.25))
    window.viewer.open(painted_slide, plugin="napari-weakstil")
    window.settle()
    assert window.viewer.layers[-1] is layer


def test_the_next_slide_shows_its_own_pixels_in_the_same_layer(window, painted_picture, tmp_path):
    layers = []
    for name, size, level in (("a", 3000, 120), ("b", 600, 200), ("c", 1500, 160)):
        window.open(
            write_slide(tmp_path / f"{name}.tiff", np.full((size, size, 3), level, "u1"), 0.5)
        )
        picture = window.picture()
        assert picture[len(picture) // 2, picture.shape[1] // 2] == pytest.approx(
            [level] * 3, abs=2
        )
        layers.append(window.viewer.layers[0])
    assert (len(set(layers)), layers[0].name) == (1, "c.tiff")


def test_slides_left_in_mid_change_leave_no_trace_on_the_last(window, painted_picture, tmp_path):
    paths = [write_slide(tmp_path / f"{i}.tiff", painted_picture[i:], 0.5) for i in range(3)]
    for number, path in enumerate(paths):
        window.open(path)
        window.controller.edit_bed(TumorBed((shapely.box(0, 0, 400 * (number + 1), 500),)))
        window.settle()
    for path in (paths[0], paths[2], paths[1]):
        window.controller.open(path)
        wait_until(lambda path=path: window.state.document.slide.path == path)
    score = window.settle()
    (shape,) = window.viewer.layers["Tumor bed"].data
    assert (shape[:, 1].max(), window.bed.area.bounds[2]) == (800, 800)
    assert window.panel.canvas.heatmap._shown[0] is score.tile_map


def test_the_window_does_without_napari_s_private_names(window, monkeypatch):
    monkeypatch.delattr(type(window.viewer.window), "_qt_viewer")
    internals.deliver_slices_safely(window.viewer)
    found = internals.canvas_widget(window.viewer)
    monkeypatch.undo()
    assert found is window.surface
