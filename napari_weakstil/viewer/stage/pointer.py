"""The mouse on the canvas. napari's own drawing ends at a pan, so shapes are drawn here."""

from dataclasses import replace

import numpy as np
from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtWidgets import QWidget

from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.correcting import Correcting
from napari_weakstil.viewer.layers.camera import Camera
from napari_weakstil.viewer.stage.sketchpad import Sketchpad
from napari_weakstil.viewer.tools import Place, Sketch, Tool

_PRESS, _RELEASE = QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonRelease
_MOVE, _DOUBLE_CLICK = QEvent.Type.MouseMove, QEvent.Type.MouseButtonDblClick
_LEFT = Qt.MouseButton.LeftButton
_PANNING = Qt.MouseButton.MiddleButton | Qt.MouseButton.RightButton
# On the screen. A click with a drawing tool leaves a speck, which is no shape.
_STEP_PX, _MIN_SHAPE_PX = 3, 7


class Pointer(QObject):
    def __init__(
        self, surface: QWidget, camera: Camera, controller: Controller, correcting: Correcting
    ) -> None:
        super().__init__(surface)
        self._surface, self._camera = surface, camera
        self._controller, self._correcting = controller, correcting
        self.pad = Sketchpad(surface, camera, controller)
        self._basis: object = None
        self._holds_space = self._has_napari_drag = self._is_stroking = False
        self._at = self._pressed_at = np.zeros(2)
        surface.installEventFilter(self)
        controller.changed.connect(self._follow)

    @property
    def sketch(self) -> Sketch | None:
        return self.pad.sketch

    def close(self) -> None:
        self._controller.changed.disconnect(self._follow)
        self._surface.removeEventFilter(self)
        self._surface.unsetCursor()
        self.pad.close()

    def hold_space(self, is_held: bool) -> None:
        self._holds_space = is_held
        self._set_cursor()

    def finish(self) -> None:
        sketch, state = self.sketch, self._controller.state
        self.pad.draw(None)
        if not sketch or not sketch.tool.draws or not state.document:
            return
        area = sketch.area
        if area.area * sketch.aspect * self._camera.screen_per_px**2 > _MIN_SHAPE_PX**2:
            self._controller.edit_bed(state.pen.applied(state.document.bed, area))

    def take_back_point(self) -> bool:
        if sketch := self.sketch:
            self.pad.draw(replace(sketch, places=sketch.places[:-1]) if sketch.places[1:] else None)
        return bool(sketch)

    def undo(self) -> None:
        if self.sketch and self.sketch.tool.draws:
            self.pad.draw(None)
        else:
            self._controller.undo()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        kind = event.type()
        if kind == QEvent.Type.Leave:
            self.pad.point_at(None)
        if kind not in (_PRESS, _RELEASE, _MOVE, _DOUBLE_CLICK) or not self._camera.slide:
            return False
        before, self._at = self._at, np.array([event.position().x(), event.position().y()])
        is_ours = self._handle(event, before)
        if kind in (_PRESS, _DOUBLE_CLICK) and is_ours:
            self._surface.setFocus()
        return is_ours

    def _handle(self, event: QMouseEvent, before: np.ndarray) -> bool:
        """False leaves the event to napari."""
        kind, buttons, tool = event.type(), event.buttons(), self._controller.state.pen.tool
        self.pad.point_at(self._at)
        if self._has_napari_drag:
            # napari must see the end of a drag that it has begun.
            self._has_napari_drag = bool(buttons & _LEFT)
            if (
                kind == _RELEASE
                and event.button() == _LEFT
                and tool is Tool.PAN
                and self._is_click()
            ):
                self._correcting.drop_at(self._place)
            if kind != _MOVE or tool is Tool.PAN or not (self._holds_space or buttons & _PANNING):
                return kind != _MOVE and event.button() != _LEFT
        if buttons & _PANNING or (self._holds_space and buttons & _LEFT):
            if kind == _MOVE:
                self._camera.pan(before - self._at)
            return True
        if kind == _MOVE:
            if buttons & _LEFT and self.sketch and tool is not Tool.POLYGON:
                self._extend(self.sketch)
            return bool(buttons & _LEFT)
        if event.button() != _LEFT or self._holds_space:
            return True
        if tool is Tool.PAN or tool.edits_points or not self._controller.state.is_bed_active:
            self._has_napari_drag, self._pressed_at = kind != _RELEASE, self._at
            return False
        self._on_left_button(kind, tool)
        return True

    def _on_left_button(self, kind: QEvent.Type, tool: Tool) -> None:
        sketch, slide = self.sketch, self._camera.slide
        if kind == _RELEASE:
            if sketch and tool not in (Tool.POLYGON, Tool.RULER) and self._is_stroking:
                self.finish()
            self._is_stroking = False
        elif kind == _DOUBLE_CLICK and sketch and tool is Tool.POLYGON:
            self.finish()
        elif sketch and tool is not Tool.RULER:
            self._is_stroking = True
            self._extend(sketch)
        elif slide:
            radius_px = self._controller.state.pen.radius_screen_px / self._camera.screen_per_px
            self._is_stroking = True
            self.pad.draw(Sketch(tool, (self._place,), radius_px, slide.aspect))

    def _extend(self, sketch: Sketch) -> None:
        is_free = sketch.tool in (Tool.LASSO, Tool.POLYGON) or sketch.tool.paints
        step = np.hypot(*(self._camera.on_screen(sketch.places[-1]) - self._at))
        if step >= _STEP_PX or not is_free:
            self.pad.draw(sketch.extended(self._place))

    def _is_click(self) -> bool:
        return bool(np.hypot(*(self._at - self._pressed_at)) < _STEP_PX)

    @property
    def _place(self) -> Place:
        x, y = self._camera.on_slide(self._at).tolist()
        return x, y

    def _follow(self) -> None:
        """Another slide or tool drops the sketch, but going to Pan and back keeps it."""
        state, sketch = self._controller.state, self.sketch
        slide = state.document.slide if state.document else None
        if sketch and (slide is not self._basis or state.pen.tool not in (sketch.tool, Tool.PAN)):
            self.pad.draw(None)
        self._basis = slide
        self._set_cursor()

    def _set_cursor(self) -> None:
        state, shapes = self._controller.state, Qt.CursorShape
        is_aiming = state.document and state.is_bed_active and state.pen.tool is not Tool.PAN
        shape = (
            shapes.OpenHandCursor
            if self._holds_space
            else shapes.CrossCursor
            if is_aiming
            else shapes.ArrowCursor
        )
        if self._surface.cursor().shape() != shape and (state.is_bed_active or self._holds_space):
            self._surface.setCursor(shape)
