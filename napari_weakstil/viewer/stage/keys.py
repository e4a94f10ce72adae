"""The viewer's keys, which work wherever the focus is, except while text is being typed."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QKeyEvent, QKeySequence
from qtpy.QtWidgets import QAbstractSpinBox, QComboBox, QLineEdit, QSlider, QWidget

from napari_weakstil.viewer.browsing import Browsing
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.correcting import Correcting
from napari_weakstil.viewer.layers.camera import Camera
from napari_weakstil.viewer.stage.pointer import Pointer
from napari_weakstil.viewer.tools import Role, Tool

TOOL_KEYS = {
    Tool.LASSO: "Shift+P", Tool.POLYGON: "P", Tool.RECTANGLE: "R", Tool.ELLIPSE: "E",
    Tool.BRUSH: "B", Tool.ERASER: "Shift+B", Tool.PAN: "Z", Tool.MOVE_POINTS: "D",
    Tool.INSERT_POINT: "I", Tool.REMOVE_POINT: "X", Tool.RULER: "M",
}  # fmt: skip
ROLE_KEYS = {Role.ADD: "Q", Role.CUT: "W", Role.EXCLUDE: "C", Role.CORRECT: "K"}
MAGNIFICATION_KEYS = {5: "1", 10: "2", 20: "3", 40: "4"}

_ARROWS = {"Left": (-1, 0), "Right": (1, 0), "Up": (0, -1), "Down": (0, 1)}
_ARROW_STEP_SHARE = 0.2
_BRUSH_STEP, _BRUSH_RADII_PX = 1.3, (4, 120)
_WHILE_TYPING = "PgUp", "PgDown", "Ctrl+Return"
# With one of the user's own layers selected, its keys are napari's.
_ON_ANY_LAYER = (*_WHILE_TYPING, "H", "Home", *_ARROWS)

Actions = dict[str, Callable[[], object]]


def key_actions(
    controller: Controller,
    camera: Camera,
    pointer: Pointer,
    browsing: Browsing,
    correcting: Correcting,
) -> Actions:
    def toggle_overlays() -> None:
        controller.look(lambda view: replace(view, shows_heatmap=not view.shows_heatmap))

    def pan(direction: tuple[int, int]) -> None:
        camera.pan(np.multiply(direction, _ARROW_STEP_SHARE * camera.size.min()))

    def resize_brush(factor: float) -> None:
        radius = float(np.clip(controller.state.pen.radius_screen_px * factor, *_BRUSH_RADII_PX))
        controller.change_pen(lambda pen: replace(pen, radius_screen_px=radius))

    return {
        **{key: partial(controller.use_tool, tool) for tool, key in TOOL_KEYS.items()},
        **{key: partial(controller.use_role, role) for role, key in ROLE_KEYS.items()},
        **{key: partial(pan, direction) for key, direction in _ARROWS.items()},
        # napari's digits switch modes and delete shapes.
        **dict.fromkeys("56789", lambda: None),
        **{key: partial(camera.magnify, power) for power, key in MAGNIFICATION_KEYS.items()},
        "0": camera.fit_slide,
        "Home": camera.land,
        "H": toggle_overlays,
        "F": correcting.find_similar,
        "[": partial(resize_brush, 1 / _BRUSH_STEP),
        "]": partial(resize_brush, _BRUSH_STEP),
        "Return": pointer.finish,
        "Esc": pointer.finish,
        "Backspace": pointer.take_back_point,
        "Ctrl+Z": pointer.undo,
        "Ctrl+Shift+Z": controller.redo,
        "Ctrl+Y": controller.redo,
        "PgDown": partial(browsing.step, 1),
        "PgUp": partial(browsing.step, -1),
        "N": partial(browsing.step, 1),
        "Shift+N": partial(browsing.step, -1),
        "Ctrl+Return": browsing.finish_slide,
    }


class Keys(QObject):
    """It also keeps the wheel from changing a value while the panel is scrolled."""

    def __init__(
        self, owner: QObject, controller: Controller, pointer: Pointer, actions: Actions
    ) -> None:
        super().__init__(owner)
        self._controller, self._pointer, self._actions = controller, pointer, actions
        self._watched: list[QWidget] = []

    def watch(self, parent: QWidget) -> None:
        """And all in it that can take the focus."""
        inside = parent.findChildren(QWidget)
        for each in [parent, *(w for w in inside if w.focusPolicy() != Qt.FocusPolicy.NoFocus)]:
            each.installEventFilter(self)
            self._watched.append(each)

    def close(self) -> None:
        """Or Qt would go on calling it while the garbage collector takes it apart."""
        while self._watched:
            # The widget may be gone.
            with suppress(RuntimeError):
                self._watched.pop().removeEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Wheel and isinstance(
            watched, QComboBox | QAbstractSpinBox | QSlider
        ):
            # Ignored and filtered, it goes on to the parent.
            event.ignore()
            return True
        if kind == QEvent.Type.WindowDeactivate:
            self._pointer.hold_space(False)
        if kind not in (QEvent.Type.KeyPress, QEvent.Type.KeyRelease, QEvent.Type.ShortcutOverride):
            return False
        name = _name(event)
        if name == "Space" and kind == QEvent.Type.KeyRelease and not event.isAutoRepeat():
            self._pointer.hold_space(False)
        if not self._takes(name, watched):
            return False
        # An accepted override keeps napari's menus from taking the key.
        event.accept()
        if kind == QEvent.Type.KeyPress:
            self._actions.get(name, partial(self._pointer.hold_space, True))()
        return True

    def _takes(self, name: str, watched: QWidget) -> bool:
        state = self._controller.state
        if name not in self._actions and name != "Space":
            return False
        # A key that a text field has no use for comes up to its parents.
        typing = QLineEdit | QAbstractSpinBox
        is_typing = isinstance(watched, typing) or (
            watched.isAncestorOf(focused := watched.window().focusWidget())
            and isinstance(focused, typing)
        )
        if is_typing or watched.window().inherits("QDialog"):
            return is_typing and name in _WHILE_TYPING
        if name == "Backspace" and state.pen.tool.edits_points:
            return False
        return state.is_bed_active or name in _ON_ANY_LAYER


def _name(event: QKeyEvent) -> str:
    """As in the table of actions. Some keyboards need Shift or AltGr for digits and brackets."""
    modifiers = Qt.KeyboardModifier
    if event.text() and event.text() in "0123456789[]":
        return str(event.text())
    key = QKeySequence(event.key()).toString().replace("Enter", "Return")
    held = (
        ("Ctrl", modifiers.ControlModifier),
        ("Alt", modifiers.AltModifier),
        ("Shift", modifiers.ShiftModifier),
    )
    return "+".join([*(word for word, flag in held if event.modifiers() & flag), key])
