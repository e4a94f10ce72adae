"""A mosaic of public breast cancer patches."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pooch
from PIL import Image

from napari_weakstil.errors import StorageError
from napari_weakstil.slide.base import Pixels
from napari_weakstil.storage import cache_folder

PUBLISHER_URL = (
    "https://raw.githubusercontent.com/TopoXLab/Dataset-BRCA-M2C/"
    "90e595410a9c5f0baa6b45aecf671bc87f576d1e/images/"
)
_TILE_PX = 512
_GLASS = 243


def fetch_patches(base_url: str = PUBLISHER_URL) -> list[Pixels]:
    """From `WEAKSTIL_DATA` if it is set, and otherwise from the publisher, once."""
    registry = pooch.create(cache_folder() / "patches", base_url)
    registry.load_registry(Path(__file__).with_name("patches.txt"))
    data = os.environ.get("WEAKSTIL_DATA")
    try:
        paths = [
            Path(data, "brca-m2c", "images", name) if data else registry.fetch(name)
            for name in registry.registry_files
        ]
        return [np.asarray(Image.open(path).convert("RGB")) for path in paths]
    except (OSError, ValueError) as error:
        raise StorageError(
            f"Cannot get the BRCA-M2C patches from {data or base_url}. Check the connection, or "
            "set WEAKSTIL_DATA to a folder that holds brca-m2c/images."
        ) from error


def mosaic(patches: Sequence[Pixels], columns: int, glass_tiles: int = 1) -> Pixels:
    """One 0.5 µm/px patch a tile, mirrored out to 512 px, inside a margin of glass."""
    tiles = [
        np.pad(patch, [(0, _TILE_PX - size) for size in patch.shape[:2]] + [(0, 0)], "symmetric")
        for patch in patches
    ]
    rows = [np.hstack(tiles[start : start + columns]) for start in range(0, len(tiles), columns)]
    margin = (glass_tiles * _TILE_PX,) * 2
    return np.pad(np.vstack(rows), [margin, margin, (0, 0)], constant_values=_GLASS)
