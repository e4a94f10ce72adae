"""A study's second reader, as a program: it reads three slides and then waits to be killed."""

import sys
from pathlib import Path

from qtpy.QtCore import Qt

from tests.viewer.window import CONTROL, Window, pause

if __name__ == "__main__":
    window = Window()
    window.panel.browsing.open_folder(Path(sys.argv[1]), "Second")
    for percent in (60, 50, 40):
        assert window.settle() is None
        window.box((1000, 560), (1500, 1000))
        window.type_into(window.panel.reading.score, str(percent))
        print(window.settle().stil_percent, flush=True)
        window.key(Qt.Key.Key_Return, CONTROL)
    window.settle()
    window.box((1000, 560), (1500, 1000))
    print("drawn", flush=True)
    pause(300_000)
