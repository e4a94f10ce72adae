"""A small map of the slide with the bed, the heat and the present view. A click goes there."""

from functools import partial

import dask.array as da
import numpy as np
import shapely
from PIL import Image, ImageDraw
from qtpy.QtCore import QPointF, QRectF
from qtpy.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from qtpy.QtWidgets import QWidget

from napari_weakstil.bed.formats.qupath import BED_RGB, EXCLUSION_RGB
from napari_weakstil.bed.geometry import polygons_of
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.scoring.heatmap import COLORMAP, LITTLE_STROMA_RGB
from napari_weakstil.scoring.tile_map import TileMap
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.layers.camera import Camera
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.worker import Task, Worker

_SIDE_PX = 170


class Overview(QWidget):
    def __init__(self, surface: QWidget, camera: Camera, controller: Controller) -> None:
        super().__init__(surface, visible=False, toolTip="Click or drag to go there")
        self._camera, self._controller = camera, controller
        self.worker = Worker(controller.post)
        self._shown: tuple[object, ...] = ()
        self._picture = QImage()
        for event in camera.events:
            event.connect(self._redraw)

    def show_state(self, state: State) -> None:
        document, pyramid = state.document, state.pyramid
        self.setVisible(bool(document))
        if not document or not pyramid:
            self._shown = ()
            return
        shown = document.slide, document.bed, state.tile_map if state.view.shows_heatmap else None
        if self._shown and all(new is old for new, old in zip(shown, self._shown, strict=True)):
            return
        size = np.multiply(document.slide.size_px, (1, document.slide.aspect))
        width, height = np.maximum(np.rint(size * _SIDE_PX / size.max()), 8).astype(int).tolist()
        if not self._shown or self._shown[0] is not document.slide:
            self._picture = QImage()
            self.resize(width, height)
        self._shown = shown

        def draw(task: Task) -> None:
            task.deliver(partial(self._take, _picture(pyramid[-1], (width, height), *shown)))

        self.worker.submit(draw, self._controller.fail)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.fillRect(self.rect(), QColor("white"))
        painter.drawImage(0, 0, self._picture)
        painter.setPen(QColor("#555"))
        painter.drawRect(self.rect().adjusted(0, 0, -1, -1))
        if slide := self._camera.slide:
            scale = np.divide((self.width(), self.height()), slide.size_px)
            start, end = self._camera.box_px.reshape(2, 2) * scale
            painter.setPen(QPen(QColor("red"), 2))
            painter.drawRect(QRectF(QPointF(*start), QPointF(*end)).adjusted(-1, -1, 1, 1))
        painter.end()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if slide := self._camera.slide:
            share = np.divide(
                (event.position().x(), event.position().y()), (self.width(), self.height())
            )
            self._camera.center_on(share.clip(0, 1) * slide.size_px)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if event.buttons():
            self.mousePressEvent(event)

    def _take(self, picture: Image.Image) -> None:
        data, (width, height) = picture.tobytes(), picture.size
        self._picture = QImage(data, width, height, 3 * width, QImage.Format.Format_RGB888).copy()
        self.update()

    def _redraw(self) -> None:
        self.update()


def _picture(
    coarsest: da.Array, size: tuple[int, int], slide: Slide, bed: TumorBed, tile_map: TileMap | None
) -> Image.Image:
    picture = Image.fromarray(np.asarray(coarsest)).resize(size, Image.Resampling.BOX)
    if tile_map:
        grid, colors = tile_map.grid, COLORMAP(tile_map.tile_percent / 100)
        colors[~tile_map.is_telling, :3], colors[:, 3] = LITTLE_STROMA_RGB, 0.75
        tiles = np.zeros((grid.rows, grid.columns, 4), np.uint8)
        tiles[np.divmod(tile_map.tiles, grid.columns)] = 255 * colors
        width, height = slide.size_px / grid.tile_size_px
        heat = Image.fromarray(tiles).resize(size, Image.Resampling.NEAREST, (0, 0, width, height))
        picture.paste(heat, mask=heat)
    scale, pen = np.divide(size, slide.size_px), ImageDraw.Draw(picture)
    regions = [(area, BED_RGB) for area in bed.regions if not bed.whole_tissue]
    for area, color in [*regions, *((each.area, EXCLUSION_RGB) for each in bed.exclusions)]:
        for ring in shapely.get_rings(polygons_of(area)):
            pen.line((shapely.get_coordinates(ring) * scale).ravel().tolist(), color)
    return picture
