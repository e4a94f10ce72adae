"""Train the recipe's networks once, and keep them, since each run takes many minutes."""

import hashlib
from collections.abc import Callable
from functools import partial

from safetensors.torch import load_file, save
from torch import Tensor

from napari_weakstil.model.encoders import Encoder
from napari_weakstil.recipe.fit_encoder import Recipe, fit_encoder
from napari_weakstil.recipe.fit_inspector import fit_inspector
from napari_weakstil.recipe.folds import Data
from napari_weakstil.storage import cache_folder, write_bytes

_Weights = dict[str, Tensor]


def trained_encoder(
    data: Data, recipe: Recipe, on_step: Callable[[], object] = lambda: None
) -> Encoder:
    weights = trained_weights(data, recipe, on_step)
    return Encoder(recipe.encoder_spec, weights, trained_inspector(data, recipe, on_step))


def trained_weights(
    data: Data, recipe: Recipe, on_step: Callable[[], object] = lambda: None
) -> _Weights:
    def fitted(stage: Recipe, start: _Weights | None) -> _Weights:
        fit = partial(fit_encoder, data.patches, data.weak, stage, start, on_step)
        return _kept(data, repr(stage), fit)

    return fitted(recipe.second_stage, fitted(recipe, None))


def trained_inspector(
    data: Data, recipe: Recipe, on_step: Callable[[], object] = lambda: None
) -> _Weights:
    return _kept(
        data,
        f"inspector {recipe.steps} {recipe.seed}",
        lambda: fit_inspector(
            data.he_pictures, data.other_stains, recipe.steps, recipe.seed, on_step
        ),
    )


def _kept(data: Data, settings: str, fit: Callable[[], _Weights]) -> _Weights:
    """By settings and slides: after changing the training code or labels, delete the folder."""
    key = hashlib.sha256(f"{settings} {sorted(data.slides)}".encode()).hexdigest()
    path = cache_folder() / "trained" / f"{key[:32]}.safetensors"
    if not path.exists():
        # float16 halves the file.
        halved = {k: v.half() if v.is_floating_point() else v for k, v in fit().items()}
        write_bytes(path, save({name: value.contiguous() for name, value in halved.items()}))
    return load_file(path)
