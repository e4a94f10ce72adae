"""Start napari with the panel, for `weakstil view` and `weakstil demo`."""

import gc
import os
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from napari_weakstil.errors import WeakstilError
from napari_weakstil.storage import writing
from napari_weakstil.viewer.state import Settings, Stopped

if TYPE_CHECKING:
    import napari
    from qtpy.QtWidgets import QWidget

    from napari_weakstil.viewer.widgets.panel import Panel

_WIDTH_PX, _HEIGHT_PX, _TITLE_BAR_PX = 1600, 1000, 32
_SETTLED_POLLS = 8
_COLLECT_EVERY_MS, _OBJECTS_BETWEEN_COLLECTIONS = 200, 2000


def launch(start: Callable[["Panel"], object], settings: Settings, screenshot: Path | None) -> None:
    """Blocks until the window closes. `start` gets the panel once the window is up."""
    viewer, panel = open_window()
    import dask.threaded
    import napari

    # Or the first read would import dask.distributed, only to ask whether a cluster is running.
    dask.config.set(scheduler=dask.threaded.get)
    panel.controller.configure(settings)
    start(panel)
    if screenshot:
        _save_when_settled(viewer, panel, screenshot)
    else:
        napari.run()


def open_window() -> tuple["napari.Viewer", "Panel"]:
    _require_display()
    # Slices load off the window's thread. Set this way, the user's saved settings stay as they are.
    os.environ.setdefault("NAPARI_ASYNC", "1")
    import napari
    from qtpy.QtWidgets import QDockWidget

    from napari_weakstil.viewer.reader import panel_of

    viewer = napari.Viewer(title="WeakSTIL", show=False)
    # Light like glass, so that the scale bar and legend are dark and show on both.
    viewer.canvas.background_color_override = "#dcdde0"
    panel = panel_of(viewer)
    panel.controller.runs.model_ready.connect(_freeze_libraries)
    window = panel.window()
    _collect_garbage_on_the_thread_of(window)
    # The panel has all that a reader needs; napari's Window menu brings its own docks back.
    for other in window.findChildren(QDockWidget):
        other.setVisible(other is panel.parent())
    viewer.show()
    room = window.screen().availableSize()
    window.resize(min(room.width(), _WIDTH_PX), min(room.height() - _TITLE_BAR_PX, _HEIGHT_PX))
    return viewer, panel


def _collect_garbage_on_the_thread_of(window: "QWidget") -> None:
    """A Qt object that another thread destroys can deadlock with the window's, over the GIL."""
    from qtpy.QtCore import QTimer

    def collect() -> None:
        gc.disable()
        is_due = [n > most for n, most in zip(gc.get_count(), gc.get_threshold(), strict=True)]
        if is_due[0]:
            gc.collect(2 if is_due[2] else int(is_due[1]))

    timer = QTimer(window, interval=_COLLECT_EVERY_MS)
    timer.timeout.connect(collect)
    timer.start()
    window.destroyed.connect(lambda *_: gc.enable())


@cache
def _freeze_libraries() -> None:
    """Each full garbage collection would walk all of torch and napari, and stall the window."""
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def _require_display() -> None:
    screens = ("DISPLAY", "WAYLAND_DISPLAY")
    if sys.platform == "linux" and not any(os.environ.get(name) for name in screens):
        raise WeakstilError(
            "There is no display. Run this on a desktop or under xvfb-run, or use `weakstil score`."
        )
    try:
        import qtpy.QtWidgets  # noqa: F401
    except ImportError as error:
        raise WeakstilError(
            f"The viewer needs Qt ({error}). Install it with: pip install PySide6-Essentials"
        ) from error


def _save_when_settled(viewer: "napari.Viewer", panel: "Panel", path: Path) -> None:
    from PIL import Image
    from qtpy.QtCore import QEventLoop, QTimer

    settled_polls = 0
    while settled_polls < _SETTLED_POLLS:
        loop = QEventLoop()
        QTimer.singleShot(50, loop.quit)
        loop.exec()
        is_drawn = not panel.canvas.curtain.is_down and all(each.loaded for each in viewer.layers)
        is_busy = panel.controller.state.is_busy or not is_drawn
        settled_polls = 0 if is_busy else settled_polls + 1
    state = panel.controller.state
    picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
    panel.stop(wait=True)
    viewer.close()
    with writing(path) as temporary:
        picture.save(temporary, "PNG")
    if isinstance(state.run, Stopped) or state.message_is_error:
        raise WeakstilError(state.message or getattr(state.run, "error", ""))
    if state.doorstep:
        state.doorstep.study.slides()
        raise WeakstilError("This study has several readers. Say who is reading (--reader).")
    if state.document and state.document.bed.is_defined:
        _ = state.document.slide.known_pixel_size
