"""Drives a real window with mouse and key events."""

import time

import numpy as np
from qtpy.QtCore import QEvent, QEventLoop, QPoint, QPointF, Qt, QTimer
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication

from napari_weakstil.viewer.internals import canvas_widget
from napari_weakstil.viewer.launch import open_window
from napari_weakstil.viewer.layers.placement import world_per_px

LEFT, NO_BUTTON = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
PRESS, MOVE, RELEASE = (
    QEvent.Type.MouseButtonPress,
    QEvent.Type.MouseMove,
    QEvent.Type.MouseButtonRelease,
)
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
        self.surface = canvas_widget(self.viewer)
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
        wait_until(lambda: not self.state.is_busy and not self.panel.canvas.curtain.is_down)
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
        self.mouse(QEvent.Type.MouseMove, point, NO_BUTTON, NO_BUTTON)

    def click(self, point):
        self.drag([point])

    def drag(self, points, button=LEFT):
        self.hover(points[0])
        self.mouse(PRESS, points[0], button, button)
        for point in points[1:]:
            self.mouse(MOVE, point, NO_BUTTON, button)
        self.mouse(RELEASE, points[-1], button, NO_BUTTON)

    def pan(self, screen_px, button=LEFT, held=NO_BUTTON):
        """Drag the slide by so much, with `held` down all along."""
        start = np.array([self.surface.width(), self.surface.height()]) / 2 - np.divide(
            screen_px, 2
        )
        self.on_canvas(PRESS, start, button, button | held)
        for share in (0.5, 1):
            self.on_canvas(MOVE, start + np.multiply(screen_px, share), NO_BUTTON, button | held)
        self.on_canvas(RELEASE, start + screen_px, button, held)

    def picture(self):
        """Of the canvas, once the evidence is drawn for where it looks."""
        self.settle()
        pause(150)
        wait_until(self.panel.canvas.worker._pool.submit(int).done)
        self.settle()
        return self.viewer.screenshot(flash=False)[..., :3].astype(int)

    def polygon(self, corners):
        self.press(self.panel.bed.tools["add_polygon"])
        for corner in corners:
            self.click(corner)
        self.mouse(QEvent.Type.MouseButtonDblClick, corners[-1], LEFT, LEFT)
        self.mouse(QEvent.Type.MouseButtonRelease, corners[-1], LEFT, NO_BUTTON)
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

    def mouse(self, kind, point, button, buttons):
        self.on_canvas(kind, self.on_screen(point), button, buttons)

    def on_canvas(self, kind, place, button, buttons):
        position = QPointF(*np.round(place))
        at = self.surface.mapToGlobal(position)
        QApplication.sendEvent(
            self.surface, QMouseEvent(kind, position, at, button, buttons, NO_MODIFIER)
        )
        # vispy drops moves that come within 10 ms of the last.
        pause(22)
