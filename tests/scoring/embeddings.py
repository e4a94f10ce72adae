"""Embeddings made by hand, for the fast half of scoring."""

from dataclasses import replace

import numpy as np

from napari_weakstil.model.embedding import SIZE_RATIOS, Embedding
from napari_weakstil.model.points import by_square, tally
from napari_weakstil.model.rules import CountRule
from napari_weakstil.model.square_features import Tally, square_features


def clean_embedding(features):
    """Of tiles that are all readable H&E."""
    count = len(features)
    return Embedding(
        features,
        tissue=np.ones((count, 8, 8), "f4"),
        flaws=np.zeros((count, 8, 8), "u1"),
        other_stain=np.zeros(count, "f4"),
        size_evidence=np.zeros((count, len(SIZE_RATIOS)), "f4"),
        tallies=np.zeros((count, 8, 8, 0), "f4"),
        points=np.zeros((count, 0, 0), "i2"),
        looks=np.zeros((count, 4, 4, 7), "f2"),
    )


def marked_embedding(points):
    tallies = tally(by_square(points))
    embedding = clean_embedding(square_features(tallies, CountRule()))
    return replace(embedding, tissue=tallies[..., Tally.TISSUE], tallies=tallies, points=points)
