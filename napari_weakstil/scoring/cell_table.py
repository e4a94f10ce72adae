"""The head's output for every tile seen so far, from which any bed is scored at once."""

import numpy as np
import torch
from numpy.typing import NDArray

from napari_weakstil.errors import ModelError
from napari_weakstil.model.cell_features import lymphocyte_counts
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.file import Model
from napari_weakstil.model.spec import CELLS_PER_TILE
from napari_weakstil.scoring.grid import TileGrid, Tiles
from napari_weakstil.scoring.selection import Selection
from napari_weakstil.scoring.tile_map import Cells, TileMap


class CellTable:
    def __init__(self, model: Model, grid: TileGrid) -> None:
        self._model, self._grid = model, grid
        self._counts_lymphocytes = model.encoder.spec.kind == "cells"
        count = grid.rows * grid.columns
        self.is_known = np.zeros(count, bool)
        self._glass_share = np.ones(count, np.float32)
        # Zero pages take no memory until a tile is written to them.
        self._tissue, self._score, self._weight, self._lymphocytes = np.zeros(
            (4, count, CELLS_PER_TILE, CELLS_PER_TILE), np.float32
        )

    def add(self, tiles: Tiles, embedding: Embedding) -> None:
        self._score[tiles], self._weight[tiles] = apply_head(self._model, embedding)
        self._tissue[tiles] = embedding.tissue
        self._glass_share[tiles] = 1 - embedding.tissue.mean((1, 2))
        if self._counts_lymphocytes:
            self._lymphocytes[tiles] = lymphocyte_counts(embedding)
        self.is_known[tiles] = True

    def tissue_in_bed(self, selection: Selection) -> NDArray[np.float64]:
        """For each tile, as a share of it."""
        tissue = self._tissue[selection.tiles] * selection.bed_share
        return np.asarray(tissue.mean((1, 2), float))

    def tile_map(self, selection: Selection) -> TileMap:
        """Tiles that are unknown, or have no tissue in the bed, are left out."""
        selection = selection.where(self._glass_share[selection.tiles] < 1)
        counted = self._tissue[selection.tiles] * selection.counted_share
        has_tissue = np.asarray(counted.any((1, 2)))
        selection = selection.where(has_tissue)
        tiles = selection.tiles
        lymphocytes = None
        if self._counts_lymphocytes:
            in_bed = np.einsum("nij,nij->n", self._lymphocytes[tiles], selection.counted_share)
            lymphocytes = in_bed.astype(np.float64)
        return TileMap(
            self._grid,
            tiles,
            counted[has_tissue],
            self._weight[tiles],
            self._score[tiles],
            self._glass_share[tiles],
            self._model.weighs_by_stroma,
            lymphocytes,
        )


def apply_head(model: Model, embedding: Embedding) -> tuple[Cells, Cells]:
    """Return scores and weights, as (tiles, 8, 8) arrays."""
    if embedding.features.shape[-1] != model.head.feature_count:
        raise ModelError(
            f"The head of {model.card.name} was made for another encoder. Get the model again."
        )
    with torch.inference_mode():
        scores, weights = (
            each.numpy() for each in model.head(torch.from_numpy(embedding.features))
        )
    if not np.isfinite(scores + weights).all():
        raise ModelError(
            f"The head of {model.card.name} gives scores that are not numbers. Fit it again."
        )
    side = CELLS_PER_TILE // scores.shape[-1]
    return scores.repeat(side, 1).repeat(side, 2), weights.repeat(side, 1).repeat(side, 2)
