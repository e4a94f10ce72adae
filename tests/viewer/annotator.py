"""An annotator's morning, as a program: it works through slides and then waits to be killed."""

import sys
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtTest import QTest

from napari_weakstil.viewer.tools import Role
from tests.viewer.window import CONTROL, Window, pause

if __name__ == "__main__":
    window = Window()
    panel = window.panel
    panel.browsing.open_folder(Path(sys.argv[1]))
    window.settle()
    window.move_point((1400, 600), (1900, 700))
    window.press(panel.bed.roles[Role.EXCLUDE])
    window.lasso((900, 1000), 150)
    window.lasso((900, 1600), 150)
    window.key(Qt.Key.Key_Z, CONTROL)
    window.type_into(panel.reading.score, "35 %")
    window.key(Qt.Key.Key_Return, CONTROL)

    window.settle()
    list(panel.notices.class_question.roles.values())[1].setCurrentText("bed")
    window.press(panel.notices.class_question.confirm)
    window.settle()
    window.press(panel.bed.roles[Role.CUT])
    window.lasso((1000, 1200), 200)
    window.key(Qt.Key.Key_PageDown)

    window.settle()
    window.press(panel.bed.roles[Role.ADD])
    window.box((700, 700), (1700, 1700))
    window.key(Qt.Key.Key_PageUp)

    score = window.settle()
    QTest.keyClicks(panel.reading.comment, "crush at the top")
    print(score.stil_percent, flush=True)
    pause(300_000)
