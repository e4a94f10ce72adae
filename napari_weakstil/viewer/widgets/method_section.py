"""The paper's method beside the remedy, and what more or less solid tumor does to each."""

from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QSlider, QWidget

from napari_weakstil.scoring.dilution import diluted_percents, solid_share
from napari_weakstil.scoring.tile_map import TileMap
from napari_weakstil.viewer import parts
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import State

_MAX_SOLID_PERCENT = 95


class MethodSection(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._tile_map: TileMap | None = None
        self.paper, self.remedy = (
            parts.button(text, partial(controller.use_paper_method, is_paper), checkable=True)
            for text, is_paper in (("The paper's method", True), ("The remedy", False))
        )
        tip = "What if the bed had more or less of it? This changes no result."
        self.solid = QSlider(Qt.Orientation.Horizontal, maximum=_MAX_SOLID_PERCENT, toolTip=tip)
        self.solid.valueChanged.connect(lambda percent: self._show_dilution(percent / 100))
        self.diluted = parts.Line()
        self._dilution = parts.column(parts.row(QLabel("Solid tumor"), self.solid), self.diluted)
        parts.fill(self, parts.row(self.paper, self.remedy), self._dilution)

    def show_state(self, state: State) -> None:
        self.paper.setChecked(state.paper_method)
        self.remedy.setChecked(not state.paper_method)
        self._dilution.setVisible(not (state.lesson and state.lesson.paper_model))
        score = state.score
        tile_map = score.tile_map if score and not score.reason else None
        if tile_map and (not tile_map.weight_is_stroma or tile_map.is_solid.all()):
            tile_map = None
        self._dilution.setEnabled(bool(tile_map))
        if tile_map is not self._tile_map:
            self._tile_map, share = tile_map, solid_share(tile_map) if tile_map else 0
            self.solid.setValue(round(100 * share))
            self._show_dilution(share)

    def _show_dilution(self, share: float) -> None:
        words = ""
        if self._tile_map:
            plain, weighted = diluted_percents(self._tile_map, share)
            words = f"In {share:.0%} of tiles: paper {plain:.0f}%, remedy {weighted:.0f}%"
        self.diluted.say(words)
