"""napari's sample menu."""

from functools import partial
from typing import Any

from napari_weakstil.viewer.reader import case_layers, open_panel


def _sample(name: str) -> list[tuple[Any, ...]]:
    from napari_weakstil.samples.catalog import load_sample

    layers = case_layers(load_sample(name))
    open_panel()
    return layers


synthetic = partial(_sample, "synthetic")
dilution = partial(_sample, "dilution")
edge_tiles = partial(_sample, "edge-tiles")
real_tissue = partial(_sample, "real-tissue")
