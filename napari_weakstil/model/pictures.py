"""Embed small pictures whole, without a slide file, bed or cache."""

from itertools import product

import numpy as np
import torch
from PIL import Image

from napari_weakstil.model.embedder import Embedder
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.spec import TILE_UM


def picture_tiles(picture: Image.Image, mpp: float) -> torch.Tensor:
    """Cut a picture as scoring does: from its corner, with white beyond its border."""
    tile_px = round(TILE_UM / mpp)
    pixels = np.pad(np.asarray(picture), [(0, tile_px), (0, tile_px), (0, 0)], constant_values=255)
    corners = product(range(0, picture.height, tile_px), range(0, picture.width, tile_px))
    tiles = np.stack([pixels[y : y + tile_px, x : x + tile_px] for y, x in corners])
    return torch.from_numpy(tiles).permute(0, 3, 1, 2)


def embed_picture(embedder: Embedder, picture: Image.Image, mpp: float) -> Embedding:
    return embedder(picture_tiles(picture, mpp))
