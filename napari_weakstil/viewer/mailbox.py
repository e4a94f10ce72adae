"""Run functions from other threads on the window's thread."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

from qtpy.QtCore import QObject, Qt, QTimer, Signal


class Mailbox(QObject):
    _arrived = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._actions: deque[Callable[[], object]] = deque()
        self._turn = QTimer(self, singleShot=True, interval=1, timerType=Qt.TimerType.PreciseTimer)
        self._turn.timeout.connect(self._run)
        self._arrived.connect(self._wake, Qt.ConnectionType.QueuedConnection)

    def post(self, action: Callable[[], object]) -> None:
        self._actions.append(action)
        # The window may have been destroyed since the job last looked.
        with suppress(RuntimeError):
            self._arrived.emit()

    def _wake(self) -> None:
        if self._actions and not self._turn.isActive():
            self._turn.start()

    def _run(self) -> None:
        """One a turn of the event loop, so that several do not add up to a stall."""
        try:
            if self._actions:
                self._actions.popleft()()
        finally:
            self._wake()
