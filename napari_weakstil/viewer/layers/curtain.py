"""Change many layers without stalling the window, and without drawing what lies between."""

from collections import deque
from collections.abc import Callable

from qtpy.QtCore import QObject, QTimer
from qtpy.QtWidgets import QWidget


class Curtain:
    """While it is down the canvas keeps its picture, and each step has a turn of the event loop."""

    def __init__(self, surface: QWidget, owner: QObject) -> None:
        self._surface = surface
        self._steps: deque[Callable[[], object]] = deque()
        self._next_turn = QTimer(owner, singleShot=True, interval=3)
        self._next_turn.timeout.connect(self._take_step)

    @property
    def is_down(self) -> bool:
        return bool(self._steps)

    def lower_for(self, *steps: Callable[[], object]) -> None:
        """In place of any that are still due. It counts as raised during the last."""
        self._surface.setUpdatesEnabled(False)
        self._steps = deque(steps)
        self._next_turn.start()

    def lift(self) -> None:
        self._steps.clear()
        self._next_turn.stop()
        self._surface.setUpdatesEnabled(True)

    def _take_step(self) -> None:
        if not self._steps:
            return self.lift()
        try:
            self._steps.popleft()()
        finally:
            self._next_turn.start()
        return None
