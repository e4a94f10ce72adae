"""Run functions from other threads on the window's thread."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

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
