"""One study from its founding to its hand-over, in real windows."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtTest import QTest

from napari_weakstil import find_case, score_slide
from napari_weakstil.samples.writer import write_slide
from napari_weakstil.viewer.widgets.new_study import NewStudyDialog
from tests.cli.running import lines, weakstil
from tests.study.beds import QUIET, draw, rows_of
from tests.viewer.window import CONTROL, LEFT, wait_until


def enter(window, choose, study, reader):
    choose(study)
    window.press(window.panel.slide.folder_button)
    window.settle()
    form = window.panel.notices.doorstep
    assert not form.start.isEnabled()
    form.reader.setCurrentText(reader)
    window.press(form.start)
    window.settle()


def test_two_readers_a_kill_and_a_move(window, painted_picture, choose, tmp_path):
    share, panel = tmp_path / "share", window.panel
    for number in range(5):
        write_slide(share / f"scans/{number}.tiff", np.roll(painted_picture, 30 * number, 1), 0.5)
        draw(share / f"scans/{number}.geojson", QUIET)
    panel.browsing.open_folder(share / "scans")
    window.settle()
    window.press(panel.worklist.new_study)
    form = panel.worklist.findChild(NewStudyDialog)
    QTest.keyClicks(form.readers, "First, Second")
    form.beds.setCurrentText("Draw their own")
    window.press(form.confirm)
    wait_until(lambda: window.state.doorstep)
    enter(window, choose, share / "scans study", "First")

    command = [sys.executable, "-m", "tests.viewer.second_reader", share / "scans study"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[2]) as other:
        try:
            window.key(Qt.Key.Key_PageDown)
            for percent in (45, 30):
                assert window.settle() is None
                assert not panel.bed.suggest.isEnabled()
                window.box((100, 560), (900, 1000))
                window.type_into(panel.reading.score, str(percent))
                assert window.settle()
                window.key(Qt.Key.Key_Return, CONTROL)
            seen = [other.stdout.readline() for _ in range(4)]
        finally:
            other.kill()
    assert seen[3].strip() == b"drawn"
    window.controller.close_slide()
    study = share.rename(tmp_path / "archive") / "scans study"

    labels = tmp_path / "labels.csv"
    labels.write_text("slide,stil\n" + "\n".join(f"{n},{10 * n + 5}" for n in range(5)))
    for reader, drawn in (("First", [1, 2, 2, 1, 1]), ("Second", [2, 2, 2, 2, 1])):
        enter(window, choose, study, reader)
        scored = lines(weakstil("score", study, "--reader", reader, "--json"))
        out = tmp_path / reader
        weakstil(
            "train", labels, "--slides", study, "--reader", reader, "--out", out, "--epochs", 1
        )
        trained = rows_of(out / "predictions.csv")
        for number, path in enumerate(sorted(study.parent.glob("scans/*.tiff"))):
            table = panel.worklist.slides
            at = QPoint(20, table.rowViewportPosition(number) + 8)
            QTest.mouseClick(table.viewport(), LEFT, pos=at)
            window.settle()
            shown, python = window.state.run, score_slide(path, study=study, reader=reader)
            assert len(window.bed.regions) == drawn[number]
            assert window.bed == find_case(path, study=study, reader=reader).bed
            assert scored[number]["provenance"]["bed_sha256"] == window.bed.sha256
            assert shown.stil_percent == python.stil_percent == scored[number]["stil_percent"]
            assert (
                shown.sources.bed == scored[number]["bed_source"] == trained[number]["bed_source"]
            )
            assert float(trained[number]["detectil_percent"]) == pytest.approx(
                shown.detectil_percent, abs=1e-3
            )
    assert [each["stil_percent"] for each in scored[:3]] == pytest.approx(
        [float(each) for each in seen[:3]], abs=0.01
    )
    rows = panel.worklist.rows
    assert [rows.data(rows.index(0, column)) for column in (1, 2)] == [
        "60",
        f"{float(seen[0]):.0f}",
    ]

    choose(tmp_path / "handed over")
    window.press(panel.worklist.export_all)
    wait_until(lambda: "Wrote 5 beds, 3 reports" in panel.notices.message.text())
    (result,) = lines(weakstil("agreement", study, "--json"))
    assert (result["n"], result["readers"], result["against_others"][0]["bias"]) == (3, 2, -7.5)
