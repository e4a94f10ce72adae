"""Step 3: the score, its progress and the heatmap's controls."""

from dataclasses import replace
from functools import partial

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QComboBox, QLabel, QProgressBar, QSlider, QWidget

from napari_weakstil.scoring.heatmap import HeatmapKind
from napari_weakstil.scoring.progress import Progress
from napari_weakstil.viewer import parts
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.exports import Exports
from napari_weakstil.viewer.state import Running, State, Stopped
from napari_weakstil.viewer.wording import score_words, time_left

_FINAL_STYLE = "font-size: 24pt; font-weight: bold;"
_UNFINISHED_STYLE = "font-size: 17pt; font-style: italic; color: #8d949e;"


class ScoreSection(QWidget):
    def __init__(self, controller: Controller, exports: Exports) -> None:
        super().__init__()
        self._controller, self._exports = controller, exports
        runs, look = controller.runs, controller.look
        self.headline = QLabel()
        self.verdict = parts.Text(style="font-weight: bold;")
        self.details = parts.Text(style="font-size: 8.5pt;")
        self.bar = QProgressBar()
        self.cancel = parts.button("Cancel", runs.cancel)
        self.resume = parts.button("Resume", runs.restart)
        self._running = parts.row(self.bar, self.cancel)
        self.report = parts.button(
            "Save report…", partial(self._save, False), "The report, tile table and heatmap"
        )
        self.nuclei = parts.button(
            "Nuclei…", partial(self._save, True), "Save the report with every nucleus in the bed"
        )

        self.show_heatmap = QCheckBox(toolTip="Show or hide the heatmap and all marks (H)")
        self.show_heatmap.clicked.connect(
            lambda on: look(lambda view: replace(view, shows_heatmap=on))
        )
        self.kind = QComboBox()
        self.kind.addItems(list(HeatmapKind))
        self.kind.textActivated.connect(
            lambda text: look(lambda view: replace(view, heatmap_kind=HeatmapKind(text)))
        )
        self.opacity = QSlider(
            Qt.Orientation.Horizontal, maximum=100, toolTip="The heatmap's opacity"
        )
        self.opacity.setValue(round(100 * controller.state.view.opacity))
        self.opacity.valueChanged.connect(
            lambda value: look(lambda view: replace(view, opacity=value / 100))
        )
        self.evidence = QCheckBox(
            "Marks", toolTip="From 6× on, show what was counted in place of the heatmap"
        )
        self.evidence.clicked.connect(
            lambda on: look(lambda view: replace(view, shows_evidence=on))
        )
        status = parts.column(self._running, self.resume, self.details)
        status.setFixedHeight(3 * self.fontMetrics().lineSpacing())
        headline = parts.row(self.headline, self.verdict)
        headline.layout().setStretch(1, 1)
        headline.layout().setSpacing(10)
        headline.setFixedHeight(42)
        parts.fill(
            self,
            parts.row(parts.heading("3  sTIL score"), self.nuclei, self.report),
            headline,
            status,
            parts.row(self.show_heatmap, self.kind, self.opacity, self.evidence),
        )

    def show_state(self, state: State) -> None:
        words, run = score_words(state), state.run
        self.headline.setText(words.headline)
        style = _FINAL_STYLE if words.is_final else _UNFINISHED_STYLE
        if self.headline.styleSheet() != style:
            self.headline.setStyleSheet(style)
        self.verdict.say(words.verdict)
        self.details.say(words.details)
        self.evidence.setChecked(state.view.shows_evidence)
        self.resume.setVisible(isinstance(run, Stopped))
        self.resume.setText("Try again" if isinstance(run, Stopped) and run.error else "Resume")
        self._running.setVisible(isinstance(run, Running))
        progress = state.progress or Progress(0, 0, None)
        left = f"%v of %m tiles{time_left(progress.seconds_left)}"
        parts.show_progress(self.bar, progress.done_tiles, progress.total_tiles, left)
        self.report.setEnabled(state.score is not None)
        self.nuclei.setEnabled(bool(state.score and state.score.marks))
        self.show_heatmap.setChecked(state.view.shows_heatmap)
        if state.tile_map:
            stroma = self.kind.model().item(self.kind.findText(HeatmapKind.STROMA))
            stroma.setEnabled(state.tile_map.weight_is_stroma)
        self.kind.setCurrentText(state.view.heatmap_kind)

    def _save(self, nuclei: bool) -> None:
        if score := self._controller.state.score:
            start = score.slide.path.parent
            if folder := parts.ask_folder(self, "Save the report and its data in", start):
                self._exports.results(folder, nuclei)
