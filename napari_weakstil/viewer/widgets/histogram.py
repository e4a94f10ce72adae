"""How the bed's weight is spread over tile scores. Its axis is the heatmap's legend."""

import numpy as np
from numpy.typing import NDArray
from qtpy.QtCore import QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from napari_weakstil.scoring.heatmap import COLORMAP
from napari_weakstil.scoring.tile_map import TileMap

_BINS = 20
_LEGEND_PX, _LABELS_PX = 6, 14


class Histogram(QWidget):
    def __init__(self) -> None:
        super().__init__(toolTip="Tile scores, each weighted as in the slide's score")
        self.setFixedHeight(58)
        self.weights: NDArray[np.number] = np.zeros(_BINS)
        self._cutoff_percent = 0.0
        centers = (np.arange(_BINS) + 0.5) / _BINS
        self._colors = [QColor.fromRgbF(*color) for color in COLORMAP(centers)]

    def show_tiles(self, tile_map: TileMap | None, cutoff_percent: float, plain: bool) -> None:
        self.weights = np.zeros(_BINS)
        if tile_map:
            weights = None if plain else tile_map.tile_weight
            self.weights, _ = np.histogram(tile_map.tile_percent, _BINS, (0, 100), weights=weights)
        self._cutoff_percent = cutoff_percent
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        step, floor = self.width() / _BINS, self.height() - _LEGEND_PX - _LABELS_PX - 2
        heights = floor * self.weights / (self.weights.max() or 1)
        for index, (height, color) in enumerate(zip(heights, self._colors, strict=True)):
            painter.fillRect(
                QRectF(index * step, floor - height, step - 1, height), QColor("#9aa4b0")
            )
            painter.fillRect(QRectF(index * step, floor + 2, step + 1, _LEGEND_PX), color)
        painter.setPen(QPen(self.palette().text().color(), 1, Qt.PenStyle.DashLine))
        cutoff_x = round(self.width() * self._cutoff_percent / 100)
        painter.drawLine(cutoff_x, 0, cutoff_x, floor + _LEGEND_PX)
        labels = QRectF(0, self.height() - _LABELS_PX, self.width(), _LABELS_PX)
        align = Qt.AlignmentFlag
        for text, side in (
            ("0%", align.AlignLeft),
            ("50%", align.AlignHCenter),
            ("100%", align.AlignRight),
        ):
            painter.drawText(labels, side | align.AlignVCenter, text)
        painter.end()
