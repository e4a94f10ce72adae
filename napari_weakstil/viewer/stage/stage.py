"""Puts the zoom bar, the overview and the legend on the canvas, and keeps them in their corners."""

from functools import partial

from qtpy.QtCore import QEvent, QObject, Qt
from qtpy.QtWidgets import QLabel, QWidget

from napari_weakstil.viewer import parts
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.correcting import Correcting
from napari_weakstil.viewer.layers.camera import Camera
from napari_weakstil.viewer.layers.evidence import heat_share
from napari_weakstil.viewer.stage.keys import MAGNIFICATION_KEYS, TOOL_KEYS
from napari_weakstil.viewer.stage.legend import Legend
from napari_weakstil.viewer.stage.overview import Overview
from napari_weakstil.viewer.stage.pointer import Pointer
from napari_weakstil.viewer.tools import Tool

_MARGIN_PX = 6
# Under napari's line of text.
_LEGEND_TOP_PX = 34


class Stage(QObject):
    def __init__(
        self, surface: QWidget, camera: Camera, controller: Controller, correcting: Correcting
    ) -> None:
        super().__init__(surface)
        self._surface, self._camera, self._controller = surface, camera, controller
        self.pointer = Pointer(surface, camera, controller, correcting)
        self.overview, self.legend = Overview(surface, camera, controller), Legend(surface)
        self.magnification = QLabel(alignment=Qt.AlignmentFlag.AlignCenter, minimumWidth=44)
        self.fit = parts.button("Fit", camera.fit_slide, "The whole slide (0). Home shows the bed.")
        self.powers = {
            power: parts.button(f"{power}×", partial(camera.magnify, power), f"Key {key}")
            for power, key in MAGNIFICATION_KEYS.items()
        }
        tip = f"Drag to measure ({TOOL_KEYS[Tool.RULER]})"
        self.ruler = parts.button("Ruler", self._toggle_ruler, tip, checkable=True)
        self.bar = parts.row(self.magnification, self.fit, *self.powers.values(), self.ruler)
        self.bar.setParent(surface)
        self.bar.layout().setContentsMargins(2, 2, 2, 2)
        self.bar.setAttribute(Qt.WidgetAttribute.WA_StyledBackground)
        for each in (self.bar, self.overview):
            each.setAttribute(Qt.WidgetAttribute.WA_NoMousePropagation)
            each.setCursor(Qt.CursorShape.ArrowCursor)
        surface.installEventFilter(self)
        camera.events[0].connect(self._show_zoom)
        controller.changed.connect(self._show_state)
        self._show_state()

    def close(self) -> None:
        self._controller.changed.disconnect(self._show_state)
        self._camera.events[0].disconnect(self._show_zoom)
        self._surface.removeEventFilter(self)
        self.pointer.close()
        for each in (self.bar, self.overview, self.legend):
            each.hide()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._lay_out()
        return False

    def _toggle_ruler(self) -> None:
        is_on = self._controller.state.pen.tool is Tool.RULER
        self._controller.use_tool(Tool.PAN if is_on else Tool.RULER)

    def _show_state(self) -> None:
        state = self._controller.state
        self.bar.setVisible(bool(state.document))
        self.ruler.setChecked(state.pen.tool is Tool.RULER)
        self.overview.show_state(state)
        self._show_zoom()
        self._lay_out()

    def _show_zoom(self) -> None:
        state, power = self._controller.state, self._camera.magnification
        self.magnification.setText(f"{power:.{int(power < 9.95)}f}×" if power else "?×")
        for button in self.powers.values():
            button.setEnabled(bool(power))
        self.legend.show_state(state, shows_evidence=not heat_share(state, power))

    def _lay_out(self) -> None:
        self.bar.adjustSize()
        bottom = self._surface.height() - _MARGIN_PX - self.bar.height()
        self.bar.move(_MARGIN_PX, bottom)
        self.overview.move(_MARGIN_PX, bottom - _MARGIN_PX - self.overview.height())
        self.legend.move(_MARGIN_PX, _LEGEND_TOP_PX)
