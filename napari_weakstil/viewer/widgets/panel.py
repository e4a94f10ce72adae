"""The plugin's dock widget: slide, bed and score, from top to bottom."""

from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import napari
from qtpy.QtCore import QEvent, QSize, Qt, QTimer
from qtpy.QtGui import QDragEnterEvent, QDropEvent
from qtpy.QtWidgets import QApplication, QFrame, QScrollArea, QWidget

from napari_weakstil.bed.files import is_outline
from napari_weakstil.viewer import internals, parts
from napari_weakstil.viewer.browsing import Browsing
from napari_weakstil.viewer.chores import Chores
from napari_weakstil.viewer.controller import Controller, Start
from napari_weakstil.viewer.correcting import Correcting
from napari_weakstil.viewer.exports import Exports
from napari_weakstil.viewer.layers.canvas import Canvas
from napari_weakstil.viewer.mailbox import Mailbox
from napari_weakstil.viewer.stage.keys import Keys, key_actions
from napari_weakstil.viewer.stage.stage import Stage
from napari_weakstil.viewer.state import Settings
from napari_weakstil.viewer.widgets.bed_section import BedSection
from napari_weakstil.viewer.widgets.notices import Notices
from napari_weakstil.viewer.widgets.reading_section import ReadingSection
from napari_weakstil.viewer.widgets.review_section import ReviewSection
from napari_weakstil.viewer.widgets.score_section import ScoreSection
from napari_weakstil.viewer.widgets.settings_section import SettingsSection
from napari_weakstil.viewer.widgets.slide_section import SlideSection
from napari_weakstil.viewer.widgets.worklist import WorklistDock
from napari_weakstil.viewer.worker import Worker

WIDTH_PX = 370

# Closing and reopening the panel must not end blind mode.
_last_settings: WeakKeyDictionary[napari.Viewer, Settings] = WeakKeyDictionary()


class Panel(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.setMinimumWidth(WIDTH_PX)
        self.setAcceptDrops(True)
        viewer = self._viewer = internals.unwrapped(napari_viewer)
        internals.deliver_slices_safely(viewer)
        surface = internals.canvas_widget(viewer)
        controller = self.controller = Controller(Mailbox(self).post, _last_settings.get(viewer))
        self.browsing, self.exports = Browsing(controller), Exports(controller)
        self.chores, correcting = Chores(controller, self.browsing), Correcting(controller)
        self.canvas = Canvas(viewer, surface, controller, self)
        camera = self.canvas.camera
        self.stage = Stage(surface, camera, controller, correcting)
        pointer = self.stage.pointer
        self.worklist: WorklistDock | None = None

        self.slide = SlideSection(controller, self.browsing)
        self.bed = BedSection(viewer, controller, pointer, correcting)
        self.score = ScoreSection(controller, self.exports)
        self.notices = Notices(controller, camera, self.browsing, correcting)
        self.reading = ReadingSection(controller)
        self.review = ReviewSection(controller, camera)
        self.settings = SettingsSection(controller)
        self._sections = (
            self.slide, self.bed, self.score, self.notices, self.reading, self.review,
            self.settings,
        )  # fmt: skip
        content = parts.column(*self._sections)
        content.layout().setContentsMargins(6, 2, 6, 2)
        content.layout().setStretchFactor(self.notices, 1)
        self.scroll = QScrollArea(widgetResizable=True, frameShape=QFrame.Shape.NoFrame)
        self.scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.scroll.setWidget(content)
        notice = parts.Text(
            "For research only; not for diagnosis.", "color: #8d949e; padding-left: 6px;"
        )
        parts.fill(self, self.scroll, notice)
        self.layout().setStretch(0, 1)

        for fold in (self.review.fold, self.settings.fold):
            show = partial(self.scroll.ensureWidgetVisible, fold, 0, 0)
            fold.toggled.connect(lambda _, show=show: QTimer.singleShot(50, show))
        controller.changed.connect(self._show_state)
        actions = key_actions(controller, camera, pointer, self.browsing, correcting)
        self._keys = Keys(self, controller, pointer, actions)
        for each in (surface.window(), self):
            self._keys.watch(each)
        self._is_closed = self._has_listed = False
        workers = [
            each.worker
            for each in (self.browsing, self.review, self.chores, self.canvas, self.stage.overview)
        ]
        self.stop = partial(_stop, controller, self.exports, workers)
        self._on_destroyed = lambda *_, stop=self.stop: stop(wait=True)
        self.destroyed.connect(self._on_destroyed)
        QApplication.instance().aboutToQuit.connect(self._quit)
        if not controller.state.document:
            controller.runs.restart()
        self._show_state()

    def sizeHint(self) -> QSize:
        return QSize(WIDTH_PX, 0)

    def open_path(self, path: Path) -> None:
        """A folder, an outline or a slide, whichever it is."""
        (self.controller.import_bed if is_outline(path) else self.browsing.open_path)(path)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if any(url.isLocalFile() for url in event.mimeData().urls()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        paths = [Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()]
        slides = [path for path in paths if not is_outline(path)]
        if len(paths) == 2 and len(slides) == 1:
            self.controller.open(
                slides[0], Start(next(path for path in paths if path != slides[0]))
            )
        elif len(paths) == 1:
            self.open_path(paths[0])
        else:
            self.controller.fail(
                "Drop one slide, one outline, a slide with its outline, or a folder."
            )

    def changeEvent(self, event: QEvent) -> None:
        # Removing a dock widget sends no close event; it only takes the parent away.
        if event.type() == QEvent.Type.ParentChange and self.parent() is None:
            self._leave()
        super().changeEvent(event)

    def _quit(self) -> None:
        """Wait here: once Python is exiting, zarr can no longer save the last features."""
        self._leave()
        self.stop(wait=True)

    def _leave(self) -> None:
        if self._is_closed:
            return
        self._is_closed = True
        self.controller.enter_score()
        # A panel with no parent is destroyed by the garbage collector, after its controller.
        self.destroyed.disconnect(self._on_destroyed)
        _last_settings[self._viewer] = self.controller.state.settings
        self.stop()
        self.canvas.close()
        self.stage.close()
        self._keys.close()
        if self.worklist and self.worklist.parent():
            self.worklist.setEnabled(False)
            self.worklist.parent().hide()

    def _show_state(self) -> None:
        state = self.controller.state
        for section in self._sections:
            section.show_state(state)
        if state.worklist and not self._has_listed:
            self._show_worklist()
        self._has_listed = bool(state.worklist)
        if self.worklist:
            self.worklist.show_state(state)

    def _show_worklist(self) -> None:
        self.worklist = self.worklist or WorklistDock(self.controller, self.browsing, self.chores)
        if self.worklist.parent():
            self.worklist.parent().show()
        else:
            self._viewer.window.add_dock_widget(
                self.worklist, name="Worklist", area="left", add_vertical_stretch=False
            )
        self._keys.watch(self.worklist)
        self.reading.fold.expand(animate=False)


def _stop(
    controller: Controller, exports: Exports, workers: list[Worker], wait: bool = False
) -> None:
    for worker in [*workers, *exports.workers]:
        worker.close(wait)
    controller.close(wait)
