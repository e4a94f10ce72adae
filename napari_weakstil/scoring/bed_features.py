"""A bed's features with the weights that scoring gives them, to fit a head on."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.errors import SlideError
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.spec import SQUARES_PER_TILE
from napari_weakstil.scoring.survey import OnProgress, Survey
from napari_weakstil.scoring.verdict import why_not_assessable
from napari_weakstil.slide.base import Slide


@dataclass(frozen=True)
class BedFeatures:
    features: NDArray[np.float32]
    """(tiles, the encoder's parts of a tile, features), for tiles with readable tissue."""
    counted: NDArray[np.float32]
    """(tiles, parts)"""
    detectil_percent: float | None


def bed_features(
    slide: Slide,
    bed: TumorBed,
    encoder: Encoder,
    device: torch.device,
    on_progress: OnProgress,
) -> BedFeatures:
    """A bed that would get no score raises, so that no head learns from it.

    Corrections are left out, or they would pass for the model's own in its figures.
    """
    survey = Survey(slide, encoder, device)
    selection = survey.select(bed)
    found = survey.tissue(bed.uncorrected, selection, survey.fill(selection, on_progress))
    if reason := why_not_assessable(found.findings):
        raise SlideError(f"{slide.path.name} is not assessable. {reason}")
    side, _, width = found.values.shape[1:]
    step = SQUARES_PER_TILE // side
    return BedFeatures(
        found.values.reshape(-1, side**2, width),
        found.counted.reshape(-1, side, step, side, step).mean((2, 4)).reshape(-1, side**2),
        found.findings.detectil_percent,
    )
