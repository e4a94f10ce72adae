"""The layer of tissue that cannot be read."""

import numpy as np
from napari.layers import Image
from napari.utils import Colormap

from napari_weakstil.model.embedding import Flaw
from napari_weakstil.scoring.findings import LeftOut
from napari_weakstil.scoring.heatmap import LEFT_OUT_RGB
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.layers.placement import Pin, placement

_NOTHING = np.full((1, 1), np.nan, np.float32)


class LeftOutLayer:
    def __init__(self) -> None:
        self._shown: LeftOut | None = None
        self._is_visible = False
        self.layer = Image(
            _NOTHING,
            name="Left out",
            colormap=Colormap([LEFT_OUT_RGB] * 2, name="left out"),
            contrast_limits=(0, len(Flaw)),
            opacity=0.5,
            visible=False,
            interpolation2d="nearest",
            units=("µm", "µm"),
        )
        self._pin = Pin(self.layer)

    def show(self, left_out: LeftOut | None, slide: Slide, is_visible: bool) -> None:
        """Only on a change: napari reloads the layer each time."""
        left_out = left_out or None
        if left_out is not self._shown:
            self._shown = left_out
            self.layer.data = left_out.picture() if left_out else _NOTHING
            if left_out:
                size_px = left_out.grid.square_size_px
                self._pin.place(placement(slide, size_px, size_px / 2))
        is_visible = is_visible and left_out is not None
        if is_visible != self._is_visible:
            self._is_visible = self.layer.visible = is_visible
