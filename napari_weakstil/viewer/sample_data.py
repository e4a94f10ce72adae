"""napari's sample menu."""

from functools import partial
from typing import Any

from napari_weakstil.viewer.reader import open_panel, slide_layers


def _sample(name: str) -> list[tuple[Any, ...]]:
    from napari_weakstil.samples.catalog import load_sample

    layers = slide_layers(load_sample(name))
    open_panel()
    return layers


synthetic = partial(_sample, "synthetic")
dilution = partial(_sample, "dilution")
edge_tiles = partial(_sample, "edge-tiles")
real_tissue = partial(_sample, "real-tissue")
