"""A gallery of telling tiles, and the score's other forms."""

from dataclasses import replace
from functools import partial

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QCheckBox, QGridLayout, QLabel, QToolButton, QWidget

from napari_weakstil.scoring.review import ExampleTile, example_tiles
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.viewer.layers.canvas import Canvas
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.widgets import parts
from napari_weakstil.viewer.worker import Task, Worker

_ROWS, _COLUMNS, _SIDE_PX = ("Highest", "Lowest", "Edge"), 4, 56


class ReviewSection(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        self._canvas = canvas
        self.worker = Worker(canvas.controller.post)
        self._shown: SlideScore | None = None
        self._examples: dict[str, list[ExampleTile]] = {}
        self.figures = parts.Text()
        self.outline_edges = QCheckBox("Outline edge tiles (over 25% glass or fat)")
        self.outline_edges.clicked.connect(
            lambda on: canvas.controller.look(lambda view: replace(view, shows_edge_tiles=on))
        )
        gallery = QWidget()
        grid = QGridLayout(gallery, spacing=2)
        grid.setContentsMargins(0, 0, 0, 0)
        self.tiles: dict[tuple[str, int], QToolButton] = {}
        for row, name in enumerate(_ROWS):
            grid.addWidget(QLabel(name), row, 0)
            for index in range(_COLUMNS):
                tile = self.tiles[name, index] = QToolButton(iconSize=QSize(_SIDE_PX, _SIDE_PX))
                tile.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextUnderIcon)
                tile.setFocusPolicy(Qt.FocusPolicy.TabFocus)
                tile.clicked.connect(partial(self._fly_to, name, index))
                grid.addWidget(tile, row, index + 1)
        self.fold = parts.folded("Review tiles", self.figures, self.outline_edges, gallery)
        self.fold.toggled.connect(lambda: self.show_state(canvas.controller.state))
        parts.fill(self, self.fold)
        self._fill({})

    def show_state(self, state: State) -> None:
        self.outline_edges.setChecked(state.view.shows_edge_tiles)
        score = state.score if self.fold.isExpanded() else None
        self.figures.say(_figures(score, state.paper_method) if score else "")
        if score is self._shown:
            return
        self._shown = score
        self.worker.cancel()
        self._fill({})
        if score:

            def read(task: Task) -> None:
                task.deliver(partial(self._fill, example_tiles(score, _COLUMNS, 2 * _SIDE_PX)))

            self.worker.submit(read, self._canvas.controller.fail)

    def _fill(self, examples: dict[str, list[ExampleTile]]) -> None:
        self._examples = examples
        for (name, index), tile in self.tiles.items():
            found = examples.get(name, [])[index : index + 1]
            tile.setEnabled(bool(found))
            tile.setText(f"{found[0].percent:.0f}%" if found else " ")
            tile.setIcon(_icon(found[0]) if found else QIcon())

    def _fly_to(self, name: str, index: int, *_: object) -> None:
        tile = self._examples[name][index]
        width, height = tile.size_px
        bounds = tile.x_px, tile.y_px, tile.x_px + width, tile.y_px + height
        self._canvas.fly_to(bounds, margin=0.3)


def _figures(score: SlideScore, as_in_paper: bool) -> str:
    lines = [f"{score.edge_tiles:,} of {score.tiles:,} tiles are edge tiles."]
    if score.edge_tiles and (without := score.without_edge_tiles_percent) is not None:
        with_them, tile_map = score.stil_percent, score.tile_map
        if as_in_paper:
            with_them = score.tile_mean_percent
            without = float(tile_map.tile_percent[~tile_map.is_edge].mean())
        lines.append(f"With them {with_them:.1f}%, without them {without:.1f}%.")
    if score.detectil_percent is not None:
        lines.append(f"Tumor-bed TIL% (DetecTIL's formula): {score.detectil_percent:.1f}%")
    return "\n".join(lines)


def _icon(tile: ExampleTile) -> QIcon:
    side, data = len(tile.pixels), tile.pixels.tobytes()
    return QIcon(QPixmap.fromImage(QImage(data, side, side, 3 * side, QImage.Format.Format_RGB888)))
