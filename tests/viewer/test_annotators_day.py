import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import shapely
from qtpy.QtCore import QPoint, QPointF, Qt
from qtpy.QtGui import QWheelEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_weakstil.samples.writer import write_slide
from napari_weakstil.study.reading import Blinding, Status
from napari_weakstil.viewer.controller import Start
from napari_weakstil.viewer.state import Settings
from napari_weakstil.viewer.tools import Role
from tests.viewer.window import CONTROL, NO_BUTTON, NO_MODIFIER, wait_until

CORNERS = [(600, 600), (1400, 600), (1400, 1900), (600, 1900)]


@pytest.fixture
def study(tissue_picture, tmp_path):
    folder = tmp_path / "study"
    for number, picture in enumerate(
        (tissue_picture, tissue_picture[::-1], tissue_picture[:, ::-1]), 1
    ):
        write_slide(folder / f"case {number}.tiff", picture, 0.5)
    (folder / "case 1.geojson").write_text(shapely.to_geojson(shapely.Polygon(CORNERS)))
    layers = "".join(
        f'<Annotation Name="{name}"><Region Type="0">'
        + "".join(f'<Vertex X="{x + shift}" Y="{y}"/>' for x, y in CORNERS)
        + "</Region></Annotation>"
        for name, shift in (("lymph node", 1000), ("tumor", 0))
    )
    (folder / "case 2.xml").write_text(f"<Annotations>{layers}</Annotations>")
    return folder


def test_killed_midway_and_everything_is_there(study, window, choose, tmp_path):
    files = {path: path.read_bytes() for path in study.iterdir()}
    command = [sys.executable, "-m", "tests.viewer.annotator", study]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]
    ) as annotator:
        try:
            last_score = float(annotator.stdout.readline())
        finally:
            annotator.kill()

    panel = window.panel
    choose(study)
    window.press(panel.slide.folder_button)
    assert window.settle().stil_percent == last_score
    assert window.state.document.slide.path.name == "case 2.tiff"
    assert panel.reading.comment.text() == "crush at the top"
    assert window.bed.area.area == pytest.approx(800 * 1300 - np.pi * 200**2, rel=0.02)

    window.key(Qt.Key.Key_PageUp)
    window.settle()
    assert (panel.reading.score.text(), panel.reading.status.currentText()) == ("35", Status.DONE)
    assert window.bed.area.bounds[2] == pytest.approx(1900, abs=5)
    (exclusion,) = window.bed.exclusions
    assert (exclusion.name, exclusion.area.contains(shapely.Point(900, 1000))) == ("DCIS", True)
    middle = window.on_screen(np.reshape(window.bed.area.bounds, (2, 2)).mean(0))
    assert middle == pytest.approx([window.surface.width() / 2, window.surface.height() / 2], abs=2)

    choose(study / "case 1.geojson")
    window.press(panel.bed.export_button)
    assert "imported outline" in panel.notices.message.text()
    choose(tmp_path / "study.csv")
    window.press(panel.worklist.export)
    wait_until(lambda: "Wrote" in panel.notices.message.text())
    with (tmp_path / "study.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [row["status"] for row in rows] == ["done", "to do", "to do"]
    assert float(rows[2]["bed_area_mm2"]) == pytest.approx(0.25, rel=0.02)
    assert {path: path.read_bytes() for path in study.iterdir()} == files


def test_an_outline_of_50_000_vertices_is_edited_with_the_mouse(study, window):
    angles = np.linspace(0, 2 * np.pi, 50_000, endpoint=False)
    radii = 600 + 30 * np.sin(12 * angles) + np.random.default_rng(0).uniform(-1, 1, len(angles))
    points = np.column_stack([np.cos(angles), np.sin(angles)]) * radii[:, None] + (1500.123, 1300)
    (study / "case 3.json").write_text(shapely.to_geojson(shapely.Polygon(points)))
    window.open(study / "case 3.tiff", start=Start(study / "case 3.json"))
    handles = window.viewer.layers["Tumor bed"].data[0][:, ::-1]
    window.move_point(handles[handles[:, 0].argmax()], (2250, 1350))
    assert window.bed.area.bounds[2] == pytest.approx(2250, abs=4)
    window.press(window.panel.bed.roles[Role.CUT])
    window.lasso((900, 1300), 100)
    kept = set(map(tuple, shapely.get_coordinates(window.bed.area)))
    far = np.abs(points[:, 1] - 1300) > 250
    assert set(map(tuple, points[far])) <= kept
    assert not window.bed.area.contains(shapely.Point(960, 1300))


def test_page_down_from_the_score_field_keeps_the_score_and_turns_the_slide(study, window):
    window.panel.browsing.open_folder(study)
    window.settle()
    QTest.keyClicks(window.panel.reading.score, "12,5")
    QTest.keyClick(window.panel.reading.score, Qt.Key.Key_PageDown)
    window.settle()
    assert (window.state.worklist.index, window.panel.reading.score.text()) == (1, "")
    window.key(Qt.Key.Key_PageUp)
    window.settle()
    assert window.state.document.reading.stil_percent == 12.5


def test_blind_mode_shows_nothing_until_the_reader_has_scored(study, window, choose, tmp_path):
    panel = window.panel
    window.controller.configure(Settings(blinding=Blinding.REVEALED))
    panel.browsing.open_folder(study)
    window.settle()
    window.hover((900, 900))
    assert np.isnan(window.viewer.layers["sTIL heatmap"].data).all()
    assert window.viewer.canvas.overlays.text.text == "Tile sTIL%"
    assert (panel.score.headline.text(), panel.review.histogram.weights.sum()) == ("Hidden", 0)
    assert not panel.score.report.isEnabled()

    window.type_into(panel.reading.score, "5-10")
    window.key(Qt.Key.Key_Return, CONTROL)
    assert (window.state.worklist.index, window.state.document.reading.status) == (0, Status.TO_DO)
    panel.reading.score.selectAll()
    QTest.keyClick(panel.reading.score, Qt.Key.Key_Delete)
    wheel = QPointF(), QPointF(), QPoint(), QPoint(0, -120), NO_BUTTON, NO_MODIFIER
    QApplication.sendEvent(
        panel.reading.status, QWheelEvent(*wheel, Qt.ScrollPhase.NoScrollPhase, False)
    )
    assert window.state.document.reading.status is Status.TO_DO

    window.type_into(panel.reading.score, "40")
    assert np.isfinite(window.viewer.layers["sTIL heatmap"].data).any()
    choose(tmp_path)
    window.press(panel.score.report)
    wait_until(lambda: "Wrote" in panel.notices.message.text())
    assert "read blind</th><td>40%" in (tmp_path / "case 1.report.html").read_text(encoding="utf-8")
