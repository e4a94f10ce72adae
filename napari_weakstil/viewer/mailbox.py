"""Run functions from other threads on the window's thread."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import napari
from qtpy.QtCore import QObject, Qt, Signal


class Mailbox(QObject):
    _arrived = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._actions: deque[Callable[[], object]] = deque()
        self._arrived.connect(self._run, Qt.ConnectionType.QueuedConnection)

    def post(self, action: Callable[[], object]) -> None:
        self._actions.append(action)
        # The window may have been destroyed since the job last looked.
        with suppress(RuntimeError):
            self._arrived.emit()

    def _run(self) -> None:
        self._actions.popleft()()


def deliver_slices_safely(viewer: napari.Viewer) -> None:
    """Have napari's slicing thread hand its results over through a mailbox.

    By itself it makes and destroys a QObject for each. Under PySide6 that waits for the GIL while
    holding one of Qt's shared locks, and the window's thread can do the reverse: a deadlock.
    """
    qt_viewer, ready = viewer.window._qt_viewer, viewer._layer_slicer.events.ready
    if not qt_viewer.findChild(Mailbox, options=Qt.FindChildOption.FindDirectChildrenOnly):
        mailbox = Mailbox(qt_viewer)
        ready.disconnect(qt_viewer._on_slice_ready)
        ready.connect(lambda event: mailbox.post(partial(qt_viewer._on_slice_ready, event)))
