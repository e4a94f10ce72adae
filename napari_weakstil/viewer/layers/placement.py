"""Where layers lie. napari puts a pixel's center at its index, and the world is in microns."""

from typing import Any

import dask.array as da
import numpy as np
from napari.layers import Layer
from numpy.typing import NDArray

from napari_weakstil.samples.sample import Sample
from napari_weakstil.slide.base import Slide

SHOWN_KEY, CANVAS_KEY = "weakstil_shown", "weakstil_canvas"

Lengths = float | NDArray[np.float64]
"""One for both axes, or x and y."""


def world_per_px(slide: Slide) -> NDArray[np.float64]:
    """Along x and y."""
    width = slide.mpp if slide.has_pixel_size else 1.0
    return np.array([width, width * slide.aspect])


def placement(slide: Slide, step_px: Lengths, first_center_px: Lengths) -> dict[str, Any]:
    """For a layer whose index 0 lies `first_center_px` from the slide's corner."""
    size = world_per_px(slide)
    return {
        "scale": tuple((step_px * size)[::-1]),
        "translate": tuple(((first_center_px - 0.5) * size)[::-1]),
        "units": ("µm" if slide.has_pixel_size else "pixel",) * 2,
    }


def vector_placement(slide: Slide) -> dict[str, Any]:
    """For shapes in the bed's coordinates: level-0 pixels from the slide's corner."""
    return placement(slide, 1, 0)


def slide_of(shown: Slide | Sample) -> Slide:
    return shown.slide if isinstance(shown, Sample) else shown


def slide_layer_data(
    shown: Slide | Sample, pyramid: list[da.Array]
) -> tuple[Any, dict[str, Any], str]:
    """The panel takes over any layer that carries a slide or a sample."""
    settings = {
        "name": slide_of(shown).path.name,
        "rgb": True,
        # napari's cache grows to a quarter of the memory; the pyramid has a small one of its own.
        "cache": False,
        "multiscale": True,
        "contrast_limits": (0, 255),
        "interpolation2d": "linear",
        "metadata": {SHOWN_KEY: shown},
    }
    return (
        pyramid,
        settings | placement(slide_of(shown), 1, 0.5),
        "image",
    )


class Pin:
    """Undoes any move of a layer: the heatmap and the bed are only right where they are."""

    _NAMES = "scale", "translate", "rotate", "shear", "affine"

    def __init__(self, layer: Layer) -> None:
        self._layer, self._units = layer, ()
        self._wanted = wanted = {name: np.array(getattr(layer, name)) for name in self._NAMES}

        # napari holds a function strongly, so the pin lasts as long as the layer.
        def restore(event: Any) -> None:
            if not np.allclose(getattr(event.source, event.type), wanted[event.type]):
                setattr(event.source, event.type, wanted[event.type])

        for name in self._NAMES:
            getattr(layer.events, name).connect(restore)

    def place(self, settings: dict[str, Any]) -> None:
        if self._units != settings["units"]:
            self._units = self._layer.units = settings["units"]
        for name in ("scale", "translate"):
            if not np.array_equal(self._wanted[name], settings[name]):
                self._wanted[name] = np.array(settings[name])
                setattr(self._layer, name, settings[name])
