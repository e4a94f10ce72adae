"""The slide's layer. Making one stalls the window, so one serves slide after slide."""

import dask.array as da
from napari.layers import Image

from napari_weakstil.samples.sample import Sample
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.layers.placement import Pin, slide_layer_data


class SlideLayer:
    def __init__(self, layer: Image) -> None:
        self.layer, self._pin, self._is_changing = layer, Pin(layer), False
        layer.events.set_data.connect(self._reveal)

    def show(self, shown: Slide | Sample, pyramid: list[da.Array]) -> None:
        data, settings, _ = slide_layer_data(shown, pyramid)
        layer = self.layer
        if layer.data[0] is not pyramid[0]:
            # Until the new pixels have been read, the last slide's must not stand for them.
            layer.opacity = 0
            with layer.events.set_data.blocker(self._reveal):
                self._pin.place(settings)
                layer.data = data
            layer.name, self._is_changing = settings["name"], True
            layer.metadata.update(settings["metadata"])
            self._reveal()
        # A saved pixel size may have come to light since a reader made the layer.
        self._pin.place(settings)

    def _reveal(self) -> None:
        if self._is_changing and self.layer.loaded:
            self._is_changing, self.layer.opacity = False, 1
