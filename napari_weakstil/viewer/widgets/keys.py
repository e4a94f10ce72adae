"""The keys of the viewer, and input that the panel's controls must not take."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QScrollArea, QSlider

from napari_weakstil.viewer.browsing import Browsing
from napari_weakstil.viewer.layers.canvas import Canvas
from napari_weakstil.viewer.state import Role


def key_actions(canvas: Canvas, browsing: Browsing) -> dict[str, Callable[[], object]]:
    controller = canvas.controller
    return {
        "H": lambda: controller.look(
            lambda view: replace(view, shows_heatmap=not view.shows_heatmap)
        ),
        "Q": partial(controller.use_role, Role.ADD),
        "W": partial(controller.use_role, Role.CUT),
        "C": partial(controller.use_role, Role.EXCLUDE),
        "Home": canvas.land,
        "Control-Z": canvas.undo,
        "Control-Shift-Z": controller.redo,
        "Control-Y": controller.redo,
        "PageDown": partial(browsing.step, 1),
        "PageUp": partial(browsing.step, -1),
        "N": partial(browsing.step, 1),
        "Shift-N": partial(browsing.step, -1),
        "Control-Enter": browsing.finish_slide,
    }


class InputGuard(QObject):
    """The wheel scrolls the panel and changes no value; the page keys turn slides."""

    def __init__(self, scroll: QScrollArea) -> None:
        super().__init__(scroll)
        scroll.installEventFilter(self)
        for kind in (QComboBox, QAbstractSpinBox, QSlider):
            for control in scroll.findChildren(kind):
                control.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        is_wheel = event.type() == QEvent.Type.Wheel and watched is not self.parent()
        page_keys = Qt.Key.Key_PageUp, Qt.Key.Key_PageDown
        if is_wheel or (event.type() == QEvent.Type.KeyPress and event.key() in page_keys):
            # Ignored and filtered, it goes on to the parent.
            event.ignore()
            return True
        return False
