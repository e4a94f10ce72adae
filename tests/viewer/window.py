"""Drives a real window with mouse and key events."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPoint, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_weakstil.viewer.launch import open_window
from napari_weakstil.viewer.layers.placement import world_per_px

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
NO_MODIFIER, CONTROL = Qt.KeyboardModifier.NoModifier, Qt.KeyboardModifier.ControlModifier


def pause(milliseconds):
    """Unlike QTest.qWait, this lets other Python threads run."""
    loop = QEventLoop()
    QTimer.singleShot(milliseconds, loop.quit)
    loop.exec()


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        pause(10)


class Window:
    """Positions are level-0 x, y on the slide."""

    def __init__(self):
        self.viewer, self.panel = open_window()
        self.controller = self.panel.controller
        self.surface = self.viewer.window._qt_viewer.canvas.native
        assert QTest.qWaitForWindowExposed(self.panel.window())

    @property
    def state(self):
        return self.controller.state

    @property
    def bed(self):
        return self.state.document.bed

    def close(self):
        self.panel.stop(wait=True)
        self.viewer.close()

    def settle(self):
        """Wait for the score and for the picture; return the score."""
        pause(30)
        wait_until(lambda: not self.state.is_busy)
        self.viewer.screenshot(flash=False)
        pause(30)
        wait_until(lambda: all(layer.loaded for layer in self.viewer.layers))
        return self.state.score

    def open(self, path, **options):
        self.controller.open(path, **options)
        return self.settle()

    def press(self, button):
        assert button.isEnabled()
        assert button.isVisible()
        QTest.mouseClick(button, LEFT, pos=QPoint(8, button.height() // 2))

    def key(self, key, modifier=NO_MODIFIER):
        QTest.keyClick(self.surface, key, modifier)

    def type_into(self, field, text):
        field.setFocus()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)

    def on_screen(self, point):
        camera = self.viewer.scene.camera
        world = (np.array(point, float) - 0.5) * world_per_px(self.state.document.slide)
        middle = np.array([self.surface.width(), self.surface.height()]) / 2
        return (world - camera.center[:0:-1]) * camera.zoom + middle

    def hover(self, point):
        self._mouse(QEvent.Type.MouseMove, point, NO_BUTTON, NO_BUTTON)

    def click(self, point):
        self.drag([point])

    def drag(self, points):
        self.hover(points[0])
        self._mouse(QEvent.Type.MouseButtonPress, points[0], LEFT, LEFT)
        for point in points[1:]:
            self._mouse(QEvent.Type.MouseMove, point, NO_BUTTON, LEFT)
        self._mouse(QEvent.Type.MouseButtonRelease, points[-1], LEFT, NO_BUTTON)

    def polygon(self, corners):
        self.press(self.panel.bed.tools["add_polygon"])
        for corner in corners:
            self.click(corner)
        self._mouse(QEvent.Type.MouseButtonDblClick, corners[-1], LEFT, LEFT)
        self._mouse(QEvent.Type.MouseButtonRelease, corners[-1], LEFT, NO_BUTTON)
        return self.settle()

    def lasso(self, center, radius):
        self.press(self.panel.bed.tools["add_polygon_lasso"])
        angles = np.linspace(0, 2 * np.pi, 24)
        self.drag(center + radius * np.column_stack([np.cos(angles), np.sin(angles)]))
        return self.settle()

    def box(self, start, end, tool="add_rectangle"):
        self.press(self.panel.bed.tools[tool])
        self.drag(np.linspace(start, end, 4))
        return self.settle()

    def move_point(self, start, end):
        self.press(self.panel.bed.tools["direct"])
        self.drag(np.linspace(start, end, 4))
        return self.settle()

    def _mouse(self, kind, point, button, buttons):
        position = QPointF(*np.round(self.on_screen(point)))
        at = self.surface.mapToGlobal(position)
        QApplication.sendEvent(
            self.surface, QMouseEvent(kind, position, at, button, buttons, NO_MODIFIER)
        )
        # vispy drops moves that come within 10 ms of the last.
        pause(22)
