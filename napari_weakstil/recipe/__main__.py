"""The bundled model's recipe. From a clone: python -m napari_weakstil.recipe"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.progress import Progress

from napari_weakstil.model.catalog import BUNDLED_MODELS
from napari_weakstil.model.file import save_model
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.recipe.card import carded_model
from napari_weakstil.recipe.datasets import load_expert_regions
from napari_weakstil.recipe.fit_encoder import Recipe
from napari_weakstil.recipe.folds import Data, folds_of
from napari_weakstil.recipe.trained import trained_encoder
from napari_weakstil.storage import write_text

CARD_PAGE = Path(__file__).parents[2] / "docs/model-card.md"

_FOOTER = """
![Predictions against experts and nuclei](../napari_weakstil/model/weights/m2c-stroma.png)

`python -m napari_weakstil.recipe` makes the model and this page; see
[development](development.md#retraining-the-model).
"""


def main(
    data_folder: Annotated[Path, typer.Option("--data", envvar="WEAKSTIL_DATA", exists=True)],
) -> None:
    """Train what is not yet trained, measure it, and rewrite the model and docs/model-card.md."""
    data = Data.load(data_folder)
    folds = folds_of(data)
    with Progress() as bar:
        task = bar.add_task("Training", total=None)
        encoder, *fold_encoders = (
            trained_encoder(part, recipe, lambda: bar.advance(task))
            for part, recipe in [(data, Recipe()), *((f.training, f.recipe) for f in folds)]
        )
    path = BUNDLED_MODELS[DEFAULT_MODEL]
    regions = load_expert_regions(data_folder / "htt")
    model = carded_model(
        encoder,
        data,
        regions,
        dict(zip(folds, fold_encoders, strict=True)),
        path.with_suffix(".png"),
    )
    patients = tuple(sorted(slide for slide in data.slides if slide.startswith("TCGA")))
    save_model(replace(model, card=replace(model.card, encoder_patients=patients)), path)
    write_text(CARD_PAGE, model.card.text + _FOOTER)


if __name__ == "__main__":
    typer.run(main)
