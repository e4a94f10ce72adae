"""A bed's features with the weights that scoring gives them, to fit a head on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.model.cell_features import CELL_AREA_UM2, lymphocyte_counts
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.spec import CELLS_PER_TILE, LYMPHOCYTE_AREA_UM2
from napari_weakstil.scoring.pipeline import Pipeline
from napari_weakstil.scoring.scorer import require_scorable
from napari_weakstil.scoring.selection import TileSelector
from napari_weakstil.slide.base import Slide


@dataclass(frozen=True)
class BedFeatures:
    features: NDArray[np.float32]
    """(tiles, the encoder's cells, features), for tiles with tissue in the bed."""
    counted: NDArray[np.float32]
    """(tiles, the encoder's cells)"""
    detectil_percent: float | None


def bed_features(
    slide: Slide,
    bed: TumorBed,
    encoder: Encoder,
    device: torch.device,
    on_progress: Callable[[int, int], object],
) -> BedFeatures:
    pipeline = Pipeline(slide, encoder, device)
    selection = TileSelector(slide).select(bed)
    parts, _, unreadable = pipeline.fill_cache(selection.tiles, on_progress)
    if not parts:
        require_scorable(slide, bed, 0, 0)
    _, in_bed, stored = np.intersect1d(
        selection.tiles, np.concatenate([tiles for tiles, _ in parts]), return_indices=True
    )
    embedding = Embedding.joined([embedding for _, embedding in parts]).at(stored)
    counted_share = selection.counted_share[in_bed]
    counted = embedding.tissue * counted_share
    kept = counted.any((1, 2))
    require_scorable(slide, bed, int(kept.sum()), unreadable)

    detectil_percent = None
    if encoder.spec.kind == "cells":
        lymphocytes_um2 = (lymphocyte_counts(embedding) * counted_share).sum() * LYMPHOCYTE_AREA_UM2
        detectil_percent = float(100 * lymphocytes_um2 / (counted.sum() * CELL_AREA_UM2))
    side, _, width = embedding.features.shape[1:]
    step = CELLS_PER_TILE // side
    return BedFeatures(
        embedding.features[kept].reshape(-1, side**2, width),
        counted[kept].reshape(-1, side, step, side, step).mean((2, 4)).reshape(-1, side**2),
        detectil_percent,
    )
