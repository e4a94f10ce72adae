"""The evidence as one picture of what is in view, drawn in the background once the view rests."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from napari.layers import Image
from numpy.typing import NDArray
from qtpy.QtCore import QObject, QTimer

from napari_weakstil.results.evidence import Evidence
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.layers.camera import Camera
from napari_weakstil.viewer.layers.placement import Pin, placement
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.worker import Task, Worker

EVIDENCE_MAGNIFICATION = 6.0
"""From here on, nuclei can be told apart."""

_HEAT_MAGNIFICATION = 4.0
_REST_MS = 40
# Beyond each side of the view, so that a short pan finds it drawn.
_MARGIN_SHARE = 0.12
_NOTHING = np.zeros((1, 1, 4), np.uint8)


def heat_share(state: State, magnification: float | None) -> float:
    """How much of the heatmap is left. At 0, the evidence has taken over."""
    if not state.view.shows_evidence or not magnification:
        return 1
    span = EVIDENCE_MAGNIFICATION - _HEAT_MAGNIFICATION
    # In steps, since each change makes napari redraw.
    return float(np.ceil(np.clip((EVIDENCE_MAGNIFICATION - magnification) / span, 0, 1) * 4) / 4)


@dataclass(frozen=True)
class _Drawn:
    evidence: Evidence
    box_px: tuple[float, ...]


class EvidenceLayer:
    def __init__(
        self, controller: Controller, camera: Camera, owner: QObject, worker: Worker
    ) -> None:
        self._controller, self._camera, self._worker = controller, camera, worker
        self._asked: _Drawn | None = None
        self._wanted: Evidence | None = None
        self._due_place: dict[str, object] | None = None
        self.drawn: _Drawn | None = None
        self.layer = Image(
            _NOTHING, name="Evidence", rgb=True, interpolation2d="linear", units=("µm", "µm"),
            visible=False,
        )  # fmt: skip
        self._pin = Pin(self.layer)
        self.layer.events.set_data.connect(self._place)
        self._rest = QTimer(owner, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(self._draw)

    def show(self, evidence: Evidence | None) -> None:
        if evidence != self._wanted:
            self._wanted = evidence
            self._draw()

    def follow_camera(self) -> None:
        if self._wanted:
            self._rest.start()

    def _draw(self) -> None:
        camera, evidence = self._camera, self._wanted
        if not evidence or not (slide := camera.slide):
            self._worker.cancel()
            self._asked = self.drawn = None
            if self.layer.visible:
                self.layer.visible = False
            return
        corners = camera.box_px.reshape(2, 2)
        corners += np.outer((-1, 1), corners[1] - corners[0]) * _MARGIN_SHARE
        corners = corners.clip(0, slide.size_px)
        zoom = camera.screen_per_px * np.array([1, slide.aspect])
        size = np.maximum(np.rint((corners[1] - corners[0]) * zoom), 1).astype(int)
        asked = _Drawn(evidence, tuple(corners.ravel().tolist()))
        if asked == self._asked or not (corners[1] > corners[0]).all():
            return

        def draw(task: Task) -> None:
            picture = evidence.picture(asked.box_px, size.tolist())
            task.deliver(partial(self._take, asked, slide, picture))

        self._asked = asked
        self._worker.submit(draw, self._controller.fail)

    def _take(self, drawn: _Drawn, slide: Slide, picture: NDArray[np.uint8]) -> None:
        start, end = np.reshape(drawn.box_px, (2, 2))
        step_px = (end - start) / picture.shape[1::-1]
        self.drawn = drawn
        with self.layer.events.set_data.blocker(self._place):
            if not self.layer.visible:
                # Or the last picture would show for a moment.
                self.layer.opacity, self.layer.visible = 0, True
            self.layer.data = picture
        self._due_place = placement(slide, step_px, start + step_px / 2)
        self._place()

    def _place(self) -> None:
        """napari loads a picture in the background, and it must move at the moment it changes."""
        if self._due_place and self.layer.loaded:
            place, self._due_place = self._due_place, None
            self._pin.place(place)
            self.layer.opacity = 1
