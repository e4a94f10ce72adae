"""Each exclusion with its area and what it does to the score."""

from dataclasses import replace

from qtpy.QtCore import QPoint, Qt
from qtpy.QtWidgets import QListWidget, QMenu

from napari_weakstil.bed.editing import without_exclusion
from napari_weakstil.bed.tumor_bed import EXCLUSION_NAMES
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.layers.camera import Camera
from napari_weakstil.viewer.state import State

_VISIBLE_ROWS = 3


class ExclusionList(QListWidget):
    def __init__(self, controller: Controller, camera: Camera) -> None:
        super().__init__(toolTip="Click to go there; right-click to rename or remove")
        self._controller, self._camera = controller, camera
        self._lines: list[str] = []
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._show_menu)
        self.itemClicked.connect(lambda item: self._fly_to(self.row(item)))

    def show_state(self, state: State) -> None:
        lines = [each.name for each in state.document.bed.exclusions] if state.document else []
        if state.exclusion_effects and not state.is_hidden:
            lines = [
                f"{effect.name} · {effect.area_mm2:.3f} mm²"
                + ("" if effect.points is None else f" · {effect.points:+z.1f} points")
                for effect in state.exclusion_effects
            ]
        self.setVisible(bool(lines))
        if lines != self._lines:
            self._lines = lines
            self.clear()
            self.addItems(lines)
            self.setFixedHeight(self.sizeHintForRow(0) * min(len(lines), _VISIBLE_ROWS) + 8)

    def rename(self, index: int, name: str | None) -> None:
        """None removes the exclusion."""
        if document := self._controller.state.document:
            bed = without_exclusion(document.bed, index)
            if name:
                exclusions = list(document.bed.exclusions)
                exclusions[index] = replace(exclusions[index], name=name)
                bed = replace(bed, exclusions=tuple(exclusions))
            self._controller.edit_bed(bed)

    def _fly_to(self, index: int) -> None:
        if document := self._controller.state.document:
            self._camera.fly_to(document.bed.exclusions[index].area.bounds, margin=0.5)

    def _show_menu(self, position: QPoint) -> None:
        index = self.indexAt(position).row()
        if index >= 0:
            menu = QMenu(self)
            menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
            for name in (*EXCLUSION_NAMES, None):
                action = menu.addAction(name or "Remove")
                action.triggered.connect(lambda _=False, name=name: self.rename(index, name))
            menu.popup(self.mapToGlobal(position))
