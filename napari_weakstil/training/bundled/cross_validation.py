"""Predict each patch with an encoder that saw neither its patient nor, by scheme, its site."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from scipy.special import expit

from napari_weakstil.model.cell_features import CellFeature
from napari_weakstil.model.embedding import Embedding
from napari_weakstil.training.bundled.datasets import PATCH_MPP, DottedPatch
from napari_weakstil.training.bundled.fit_encoder import Recipe
from napari_weakstil.training.bundled.pictures import embed_picture
from napari_weakstil.training.bundled.trained import trained_encoder

_PATIENT_FOLDS = 3
# The other six sites have too few patches to be folds of their own.
_LARGE_SITES = ("A7", "A8")


@dataclass(frozen=True)
class Fold:
    scheme: str
    held_out_patients: frozenset[str]


@dataclass(frozen=True)
class HeldOutPrediction:
    scheme: str
    patch: str
    lymphocytes_per_mm2: float
    stroma_percent: float


def folds_of(patches: Sequence[DottedPatch]) -> list[Fold]:
    patients = sorted({patch.patient for patch in patches})
    by_site: dict[str, set[str]] = {}
    for patch in patches:
        by_site.setdefault(patch.site if patch.site in _LARGE_SITES else "", set()).add(
            patch.patient
        )
    return [Fold("site", frozenset(group)) for group in by_site.values()] + [
        Fold("patient", frozenset(patients[first::_PATIENT_FOLDS]))
        for first in range(_PATIENT_FOLDS)
    ]


def predict_held_out(
    patches: Sequence[DottedPatch],
    fold: Fold,
    recipe: Recipe,
    device: torch.device,
    on_step: Callable[[], object] = lambda: None,
) -> list[HeldOutPrediction]:
    training = [patch for patch in patches if patch.patient not in fold.held_out_patients]
    embedder = trained_encoder(training, recipe, device, on_step).embedder(device)
    predictions = []
    for patch in patches:
        if patch.patient in fold.held_out_patients:
            embedding = embed_picture(embedder, Image.fromarray(patch.pixels), PATCH_MPP)
            count = np.exp(embedding.features[..., CellFeature.LOG_LYMPHOCYTES]).sum()
            density = float(count / patch.area_mm2)
            predictions.append(
                HeldOutPrediction(fold.scheme, patch.name, density, stroma_percent(embedding))
            )
    return predictions


def stroma_percent(embedding: Embedding) -> float:
    shares = expit(embedding.features[..., CellFeature.LOGIT_STROMA_SHARE])
    return float(100 * np.average(shares, weights=embedding.tissue))
