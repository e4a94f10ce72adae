"""Change many layers without stalling the window, and without drawing what lies between."""

from collections import deque
from collections.abc import Callable

from qtpy.QtCore import QEvent, QObject, QTimer
from qtpy.QtWidgets import QWidget


class Curtain(QObject):
    """While it is down the canvas keeps its picture, and each step has a turn of the event loop."""

    def __init__(self, surface: QWidget, owner: QObject) -> None:
        super().__init__(owner)
        self._surface = surface
        self._steps: deque[Callable[[], object]] = deque()
        self._is_drawn = True
        self._next_turn = QTimer(self, singleShot=True, interval=3)
        self._next_turn.timeout.connect(self._take_step)

    @property
    def has_steps(self) -> bool:
        return bool(self._steps)

    @property
    def is_down(self) -> bool:
        return self._next_turn.isActive()

    def lower_for(self, *steps: Callable[[], object]) -> None:
        """In place of any that are still due."""
        # With setUpdatesEnabled, the window's dark background would show in its place.
        self._surface.installEventFilter(self)
        self._steps, self._is_drawn = deque(steps), False
        self._next_turn.start()

    def lift(self) -> None:
        self._steps, self._is_drawn = deque(), True
        self._next_turn.stop()
        self._surface.removeEventFilter(self)
        self._surface.update()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        return bool(event.type() == QEvent.Type.Paint)

    def _take_step(self) -> None:
        if self._is_drawn:
            return self.lift()
        try:
            if self._steps:
                self._steps.popleft()()
            else:
                # Shaders are rebuilt in this turn, and the window is put together in the next.
                self._is_drawn = True
                self._surface.grabFramebuffer()
        finally:
            self._next_turn.start()
        return None
