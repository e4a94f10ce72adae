"""Take pictures through the fast half of scoring, without a slide file or the cache."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
import torch
from PIL import Image

from napari_weakstil.bed.geometry import Area
from napari_weakstil.features.grid import TileGrid
from napari_weakstil.features.selection import touched_tiles
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import Model
from napari_weakstil.model.pictures import embed_picture
from napari_weakstil.model.spec import TILE_UM
from napari_weakstil.recipe.datasets import PATCH_MPP
from napari_weakstil.scoring.scorer import apply_head
from napari_weakstil.scoring.square_table import BedTiles, SquareTable, tile_map_of
from napari_weakstil.scoring.verdict import why_not_assessable


def examine(
    encoder: Encoder, picture: Image.Image, mpp: float = PATCH_MPP, bed: Area | None = None
) -> BedTiles:
    """Its `values` are features. The bed is the whole picture by default."""
    grid = TileGrid(*picture.size, mpp)
    table = SquareTable(encoder.spec, grid, lambda features: features)
    embedding = embed_picture(encoder.embedder(torch.device("cpu")), picture, mpp)
    table.add(np.arange(grid.rows * grid.columns), embedding)
    found = table.in_bed(touched_tiles(bed or shapely.box(0, 0, *picture.size), grid))
    assert found
    return found


def percent_of(model: Model, found: BedTiles) -> float | None:
    """The score that a user would get."""
    if not found.findings.tissue_mm2 or why_not_assessable(found.findings):
        return None
    return formula_percent(model, found)


def formula_percent(model: Model, found: BedTiles) -> float:
    """Whatever the verdict."""
    scored = replace(found, values=apply_head(model, found.values))
    return tile_map_of(scored, model.weighs_by_stroma).stil_percent() or 0


def in_a_row(pictures: Sequence[Image.Image]) -> Image.Image:
    """One a tile, on white."""
    side_px = round(TILE_UM / PATCH_MPP)
    row = Image.new("RGB", (side_px * len(pictures), side_px), "white")
    for index, picture in enumerate(pictures):
        row.paste(
            picture.crop((0, 0, min(picture.width, side_px), picture.height)), (index * side_px, 0)
        )
    return row
