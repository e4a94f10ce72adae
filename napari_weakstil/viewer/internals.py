"""All that uses napari's private names. Where one is gone, the window does without."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QWidget

from napari_weakstil.viewer.mailbox import Mailbox

_log = logging.getLogger(__name__)


def unwrapped(viewer: napari.Viewer) -> napari.Viewer:
    """napari hands plugins a proxy, through which no layer is ever identical to itself."""
    return getattr(viewer, "__wrapped__", viewer)


def canvas_widget(viewer: napari.Viewer) -> QWidget:
    try:
        return viewer.window._qt_viewer.canvas.native
    except AttributeError:
        _log.warning("napari has moved its canvas. Looking for it by its kind.")
    found = [each for each in QApplication.allWidgets() if each.inherits("QOpenGLWidget")]
    return max(
        found, key=lambda each: (each.window().windowTitle() == viewer.title, each.isVisible())
    )


def deliver_slices_safely(viewer: napari.Viewer) -> None:
    """Show napari's slices through a mailbox, one a turn, and drop those that are out of date."""
    try:
        qt_viewer, ready = viewer.window._qt_viewer, viewer._layer_slicer.events.ready
        send, show = qt_viewer._emit_slice_ready, qt_viewer._on_slice_ready
    except AttributeError:
        _log.warning("napari has changed its slicing. It delivers slices by itself.")
        return
    if not qt_viewer.findChild(Mailbox, options=Qt.FindChildOption.FindDirectChildrenOnly):
        mailbox = Mailbox(qt_viewer)
        ready.disconnect(send)
        ready.connect(lambda event: mailbox.post(partial(_show_slices, show, event.value)))


def _show_slices(show: Callable[[Any], object], slices: Any) -> None:
    # A slice of vectors that have since been replaced by fewer. Their own is on its way.
    with suppress(IndexError):
        show(slices)
