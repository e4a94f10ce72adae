"""The paper's comparison of in-domain with ImageNet features, in small, on dotted patches.

From a clone: python -m napari_weakstil.recipe.comparison
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, combinations
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from PIL import Image

from napari_weakstil.model.embedding import Embedding
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.pictures import embed_picture
from napari_weakstil.model.points import POINT_UM, Ground, Nucleus
from napari_weakstil.model.published import load_encoder
from napari_weakstil.model.spec import LYMPHOCYTE_AREA_UM2
from napari_weakstil.model.square_features import SQUARE_AREA_UM2, Tally
from napari_weakstil.recipe.datasets import PATCH_MPP, DottedPatch
from napari_weakstil.recipe.folds import Data, folds_of
from napari_weakstil.recipe.targets import dotted_example
from napari_weakstil.recipe.trained import trained_encoder
from napari_weakstil.samples.teaching_model import pooled_trunk
from napari_weakstil.training.bags import Bag
from napari_weakstil.training.defaults import default_step_rule, protocol_for
from napari_weakstil.training.evaluation import Predictions
from napari_weakstil.training.fit_head import fit_heads
from napari_weakstil.training.report import comparison_table, markdown

# Pathologists' percentages are about this many times the literal share of the area.
_READER_SCALE = 2.2
_TRAINING_BAGS = 170

_Group = list[DottedPatch]


def main(
    data_folder: Annotated[Path, typer.Option("--data", envvar="WEAKSTIL_DATA", exists=True)],
) -> None:
    """Each fold's sites are tested with an encoder and a head that saw only the others."""
    data = Data.load(data_folder)
    patches = data.patches
    areas = {patch.name: _areas_um2(patch) for patch in patches}
    imagenet = load_encoder("imagenet-resnet18")
    rows: dict[str, list[tuple[float, float, int]]] = {}

    def label(group: _Group) -> float:
        lymphocytes, stroma = np.sum([areas[patch.name] for patch in group], axis=0)
        return float(min(100 * _READER_SCALE * lymphocytes / max(stroma, 1), 100))

    for number, fold in enumerate(folds_of(data)):
        seen, unseen = fold.training.patches, fold.held_out.patches
        others, tested = (sorted(_by_patient(each), key=label) for each in (seen, unseen))
        groups = (
            _random_pairs([g for i, g in enumerate(others) if i % 4 != 2]),
            _pairs(others[2::4]),
        )
        nuclei = trained_encoder(fold.training, fold.recipe)
        for method, encoder in (
            ("ImageNet ResNet18 + TILMIL", imagenet),
            ("In-domain trunk + TILMIL", pooled_trunk(nuclei)),
            ("In-domain nuclei + stroma-gated TILMIL", nuclei),
        ):
            embedded = _embedded(patches, encoder)
            training, validation, test = (
                [_bag(group, embedded, label(group)) for group in part]
                for part in (*groups, _pairs(tested))
            )
            protocol = replace(protocol_for(encoder, None), start=None)
            (fit,) = fit_heads(training, validation, [default_step_rule(encoder)], protocol)
            found = [(bag.predicted_percent(fit.head), bag.stil_percent, number) for bag in test]
            rows.setdefault(method, []).extend(found)
        found = [(_detectil_percent(g, embedded), label(g), number) for g in _pairs(tested)]
        rows.setdefault("DetecTIL measure", []).extend(found)
    typer.echo(markdown(comparison_table([_predictions(*each) for each in rows.items()])))


def _areas_um2(patch: DottedPatch) -> tuple[float, float]:
    """Of stromal lymphocytes and of stroma, from the dots."""
    stroma = np.asarray(dotted_example(patch).ground)[..., Ground.STROMA - 1] / 255
    dots_um = patch.dots_um[patch.dots[:, 2] == Nucleus.LYMPHOCYTE]
    columns, rows = (dots_um // POINT_UM).astype(int).T
    return stroma[rows, columns].sum() * LYMPHOCYTE_AREA_UM2, stroma.sum() * POINT_UM**2


def _by_patient(patches: Sequence[DottedPatch]) -> list[_Group]:
    patients = sorted({patch.patient for patch in patches})
    return [[patch for patch in patches if patch.patient == patient] for patient in patients]


def _pairs(groups: Sequence[_Group]) -> list[_Group]:
    """Neighbors, so that labels keep their spread. No patient is in two."""
    return [list(chain(*groups[start : start + 2])) for start in range(0, len(groups), 2)]


def _random_pairs(groups: Sequence[_Group]) -> list[_Group]:
    pairs = list(combinations(groups, 2))
    drawn = np.random.default_rng(0).permutation(len(pairs))[:_TRAINING_BAGS]
    return [pairs[index][0] + pairs[index][1] for index in drawn]


def _embedded(patches: _Group, encoder: Encoder) -> dict[str, Embedding]:
    embedder = encoder.embedder(torch.device("cpu"))
    return {p.name: embed_picture(embedder, Image.fromarray(p.pixels), PATCH_MPP) for p in patches}


def _bag(group: _Group, embedded: dict[str, Embedding], stil_percent: float) -> Bag:
    joined = Embedding.joined([embedded[patch.name] for patch in group])
    features = torch.from_numpy(joined.features).flatten(1, 2)
    tissue = torch.from_numpy(joined.tissue).view(*features.shape[:2], -1).mean(-1)
    return Bag("", "", stil_percent, features, tissue)


def _detectil_percent(group: _Group, embedded: dict[str, Embedding]) -> float:
    joined = Embedding.joined([embedded[patch.name] for patch in group])
    lymphocytes_um2 = joined.tallies[..., Tally.LYMPHOCYTES].sum() * LYMPHOCYTE_AREA_UM2
    return float(100 * lymphocytes_um2 / (joined.tissue.sum() * SQUARE_AREA_UM2))


def _predictions(method: str, rows: list[tuple[float, float, int]]) -> Predictions:
    predicted, reference, folds = np.array(rows).T
    return Predictions(
        method, predicted, reference, np.arange(len(rows)).astype(str), folds.astype(str)
    )


if __name__ == "__main__":
    typer.run(main)
