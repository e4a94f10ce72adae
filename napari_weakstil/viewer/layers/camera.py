"""Where the viewer looks, in the slide's pixels and in a microscope's terms."""

from collections.abc import Sequence

import napari
import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.layers.placement import world_per_px
from napari_weakstil.viewer.store import Store

# A 10× objective shows 1 µm a pixel.
_MAGNIFICATION_AT_1_UM = 10.0

_Points = NDArray[np.float64]


class Camera:
    """Places are x, y: on the slide in level-0 pixels, and on the canvas in its own."""

    def __init__(self, viewer: napari.Viewer, store: Store) -> None:
        self._viewer, self._store, self._camera = viewer, store, viewer.scene.camera
        self.events = self._camera.events.zoom, self._camera.events.center

    @property
    def slide(self) -> Slide | None:
        return self._store.state.document.slide if self._store.state.document else None

    @property
    def magnification(self) -> float | None:
        document = self._store.state.document
        is_known = document and document.has_pixel_size
        return _MAGNIFICATION_AT_1_UM * self._camera.zoom if is_known else None

    @property
    def screen_per_px(self) -> float:
        """Along the slide's x."""
        return float(self._camera.zoom * self._world_per_px[0])

    @property
    def size(self) -> _Points:
        return np.array(self._viewer.canvas.size[::-1], float)

    @property
    def box_px(self) -> _Points:
        """Left, top, right and bottom of what is in view."""
        return np.sort(self.on_slide(np.outer((0, 1), self.size)), 0).ravel()

    def on_screen(self, places: ArrayLike) -> _Points:
        world = (np.asarray(places, float) - 0.5) * self._world_per_px
        return (world - self._center) @ self._turn * self._camera.zoom + self.size / 2

    def on_slide(self, places: ArrayLike) -> _Points:
        offsets = (np.asarray(places, float) - self.size / 2) / self._camera.zoom
        return (offsets @ self._turn.T + self._center) / self._world_per_px + 0.5

    def center_on(self, place: ArrayLike) -> None:
        x, y = (np.asarray(place, float) - 0.5) * self._world_per_px
        self._camera.center = (0, x, y) if self._is_transposed else (0, y, x)

    def pan(self, screen_px: ArrayLike) -> None:
        self.center_on(self.on_slide(self.size / 2 + np.asarray(screen_px)))

    def magnify(self, magnification: float) -> None:
        if self.magnification:
            self._camera.zoom = magnification / _MAGNIFICATION_AT_1_UM

    def fly_to(self, bounds_px: Sequence[float], margin: float = 0.1) -> None:
        corners = np.reshape(bounds_px, (2, 2))
        self.center_on(corners.mean(0))
        span = np.abs((corners[1] - corners[0]) * self._world_per_px @ self._turn)
        self._camera.zoom = (1 - margin) * float((self.size / span).min())

    def fit_slide(self) -> None:
        if slide := self.slide:
            self.fly_to((0, 0, *slide.size_px), margin=0.04)

    def land(self) -> None:
        """Show the bed, or the whole slide if there is none."""
        if document := self._store.state.document:
            size_px = document.slide.size_px
            area = document.bed.on_slide(*size_px)
            self.fly_to((0, 0, *size_px) if area.is_empty else area.bounds)

    @property
    def _world_per_px(self) -> _Points:
        return world_per_px(slide) if (slide := self.slide) else np.ones(2)

    @property
    def _is_transposed(self) -> bool:
        return bool(self._viewer.dims.order[-2] > self._viewer.dims.order[-1])

    @property
    def _center(self) -> _Points:
        return np.array(
            self._camera.center[1:] if self._is_transposed else self._camera.center[:0:-1]
        )

    @property
    def _turn(self) -> _Points:
        """napari lets the user flip and swap the axes."""
        vertical, horizontal = self._camera.orientation2d
        flips = np.diag([1.0 if horizontal == "right" else -1, 1 if vertical == "down" else -1])
        return flips[::-1] if self._is_transposed else flips
