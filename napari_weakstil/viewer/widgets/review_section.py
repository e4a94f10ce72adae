"""A gallery of telling tiles, and the score's other forms."""

from dataclasses import replace
from functools import partial

from qtpy.QtCore import QSize, Qt
from qtpy.QtGui import QIcon, QImage, QPixmap
from qtpy.QtWidgets import QCheckBox, QGridLayout, QLabel, QToolButton, QWidget

from napari_weakstil.plurals import count_of
from napari_weakstil.results.examples import ExampleTile, example_tiles
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.viewer import parts
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.layers.camera import Camera
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.widgets.histogram import Histogram
from napari_weakstil.viewer.widgets.method_section import MethodSection
from napari_weakstil.viewer.worker import Task, Worker

_ROWS, _COLUMNS, _SIDE_PX = ("Highest", "Lowest", "Edge"), 4, 56


class ReviewSection(QWidget):
    def __init__(self, controller: Controller, camera: Camera) -> None:
        super().__init__()
        self._controller, self._camera = controller, camera
        self.worker = Worker(controller.post)
        self._shown: tuple[SlideScore | None, bool] = None, False
        self._examples: dict[str, list[ExampleTile]] = {}
        self.figures = parts.Text()
        self.outline_edges = QCheckBox("Outline edge tiles (over 25% glass or fat)")
        self.outline_edges.clicked.connect(
            lambda on: controller.look(lambda view: replace(view, shows_edge_tiles=on))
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
        self.histogram, self.method = Histogram(), MethodSection(controller)
        self.fold = parts.folded(
            "Review tiles", gallery, self.histogram, self.figures, self.outline_edges, self.method
        )
        self.fold.toggled.connect(lambda: self.show_state(controller.state))
        parts.fill(self, self.fold)
        self._fill({})

    def show_state(self, state: State) -> None:
        self.outline_edges.setChecked(state.view.shows_edge_tiles)
        score = state.score if self.fold.isExpanded() else None
        self.figures.say(_figures(score, state.paper_method) if score else "")
        self.method.show_state(state)
        self.histogram.show_tiles(state.tile_map, state.settings.cutoff_percent, state.paper_method)
        if (score, state.paper_method) == self._shown:
            return
        self._shown = score, state.paper_method
        self.worker.cancel()
        self._fill({})
        if score:

            def read(task: Task) -> None:
                found = example_tiles(score, _COLUMNS, 2 * _SIDE_PX, as_in_paper=state.paper_method)
                task.deliver(partial(self._fill, found))

            self.worker.submit(read, self._controller.fail)

    def _fill(self, examples: dict[str, list[ExampleTile]]) -> None:
        self._examples = examples
        for (name, index), tile in self.tiles.items():
            found = examples.get(name, [])[index : index + 1]
            tile.setEnabled(bool(found))
            tile.setText(f"{found[0].percent:.0f}%" if found else " ")
            tile.setIcon(_icon(found[0]) if found else QIcon())

    def _fly_to(self, name: str, index: int, *_: object) -> None:
        tile = self._examples[name][index]
        view = replace(self._controller.state.view, shows_heatmap=True, shows_evidence=True)
        self._controller.update(view=view, chosen_tile=tile.tile)
        self._camera.fly_to(tile.box_px, margin=0.3)


def _figures(score: SlideScore, as_in_paper: bool) -> str:
    lines = [f"{count_of(score.edge_tiles, 'edge tile')} among {count_of(score.tiles, 'tile')}."]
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
