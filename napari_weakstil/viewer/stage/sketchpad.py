"""A see-through sheet over the canvas, for the shape being drawn, the brush and the ruler."""

import numpy as np
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_weakstil.bed.formats.qupath import BED_RGB, CORRECTION_RGB, EXCLUSION_RGB
from napari_weakstil.viewer.layers.camera import Camera
from napari_weakstil.viewer.layers.placement import world_per_px
from napari_weakstil.viewer.store import Store
from napari_weakstil.viewer.tools import Role, Sketch, Tool

_WHITE = (255, 255, 255)
_ROLE_RGB = {
    Role.ADD: BED_RGB,
    Role.CUT: _WHITE,
    Role.EXCLUDE: EXCLUSION_RGB,
    Role.CORRECT: CORRECTION_RGB,
}


class Sketchpad(QWidget):
    """It is hidden while it has nothing to show, since it slows every frame."""

    def __init__(self, surface: QWidget, camera: Camera, store: Store) -> None:
        super().__init__(surface, visible=False)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._camera, self._store = camera, store
        self.sketch: Sketch | None = None
        self._mouse: np.ndarray | None = None
        for event in camera.events:
            event.connect(self._refresh)

    def draw(self, sketch: Sketch | None) -> None:
        self.sketch = sketch
        self._refresh()

    def point_at(self, screen_place: np.ndarray | None) -> None:
        self._mouse = screen_place
        self._refresh()

    @property
    def ruler_words(self) -> str:
        sketch, slide = self.sketch, self._camera.slide
        if not sketch or not slide or sketch.tool is not Tool.RULER:
            return ""
        length = np.hypot(*np.subtract(sketch.places[-1], sketch.places[0]) * world_per_px(slide))
        if not self._camera.magnification:
            return f"{length:.0f} px"
        return f"{length / 1000:.2f} mm" if length >= 1000 else f"{length:.{int(length < 100)}f} µm"

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, pen = QPainter(self), self._store.state.pen
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        color = QColor(*(_WHITE if pen.tool is Tool.ERASER else _ROLE_RGB[pen.role]))
        if self.sketch:
            self._paint_sketch(painter, self.sketch, color)
        if self._has_brush and self._mouse is not None:
            for line in _haloed(color):
                painter.setPen(line)
                painter.drawEllipse(QPointF(*self._mouse), *[pen.radius_screen_px] * 2)
        painter.end()

    def _paint_sketch(self, painter: QPainter, sketch: Sketch, color: QColor) -> None:
        points = [QPointF(*each) for each in self._camera.on_screen(sketch.places).tolist()]
        if sketch.tool.paints:
            color = QColor(color.red(), color.green(), color.blue(), 110)
            width = 2 * sketch.radius_px * self._camera.screen_per_px
            ends = Qt.PenStyle.SolidLine, Qt.PenCapStyle.RoundCap, Qt.PenJoinStyle.RoundJoin
            painter.setPen(QPen(color, width, *ends))
            painter.drawPolyline(QPolygonF([points[0] + QPointF(0.01, 0), *points]))
            return
        if sketch.tool is Tool.POLYGON and self._mouse is not None:
            points.append(QPointF(*self._mouse))
        for line in _haloed(QColor("yellow") if sketch.tool is Tool.RULER else color):
            painter.setPen(line)
            if sketch.tool is Tool.RECTANGLE:
                painter.drawRect(QRectF(points[0], points[-1]))
            elif sketch.tool is Tool.ELLIPSE:
                painter.drawEllipse(QRectF(points[0], points[-1]))
            else:
                painter.drawPolyline(QPolygonF(points))
                for corner in points if sketch.tool is not Tool.LASSO else ():
                    painter.drawEllipse(corner, 2, 2)
        if words := self.ruler_words:
            box = QRectF(painter.fontMetrics().boundingRect(words)).adjusted(-5, -2, 5, 2)
            box.moveCenter((points[0] + points[-1]) / 2 - QPointF(0, 16))
            painter.fillRect(box, QColor(0, 0, 0, 200))
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, words)

    @property
    def _has_brush(self) -> bool:
        state = self._store.state
        return self._mouse is not None and state.pen.tool.paints and state.is_bed_active

    def _refresh(self) -> None:
        is_needed = bool(self.sketch) or self._has_brush
        if is_needed:
            self.setGeometry(self.parentWidget().rect())
            self.update()
        self.setVisible(is_needed)


def _haloed(color: QColor) -> tuple[QPen, QPen]:
    halo = QColor(255, 255, 255, 170) if color.lightness() < 60 else QColor(0, 0, 0, 130)
    return QPen(halo, 4), QPen(color, 2)
