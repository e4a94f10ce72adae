"""The bundled model's recipe. From a clone: python -m napari_weakstil.training.bundled"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import pandas as pd
import torch
import typer
from rich.progress import Progress

from napari_weakstil.model.catalog import BUNDLED_MODELS
from napari_weakstil.model.devices import choose_device
from napari_weakstil.model.encoders import Encoder
from napari_weakstil.model.file import Model, load_model, save_model
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.storage import write_text
from napari_weakstil.training.bundled.card import calibrated_card
from napari_weakstil.training.bundled.cross_validation import folds_of, predict_held_out
from napari_weakstil.training.bundled.datasets import load_expert_regions, load_patches
from napari_weakstil.training.bundled.fit_encoder import Recipe
from napari_weakstil.training.bundled.trained import trained_encoder

DOCS = Path(__file__).parents[3] / "docs"
HELD_OUT = DOCS / "model-card-held-out.csv"

_FOOTER = """
![Predictions against experts and nuclei](../napari_weakstil/model/weights/m2c-stroma.png)

## Recomputing

`python -m napari_weakstil.training.bundled` recomputes this page;
see [development](development.md).
"""


def main(
    data: Annotated[
        Path, typer.Option(envvar="WEAKSTIL_DATA", help="Holds brca-m2c/ and htt/.", exists=True)
    ],
    train: Annotated[bool, typer.Option(help="Train the encoder anew.")] = False,
    cross_validate: Annotated[bool, typer.Option(help="Train the held-out folds anew.")] = False,
    device: str = "auto",
) -> None:
    """Calibrate the bundled model, measure it, and rewrite its file and docs/model-card.md."""
    patches, chosen = load_patches(data / "brca-m2c"), choose_device(device)
    with Progress() as bar:
        if cross_validate:
            folds, recipe = folds_of(patches), Recipe()
            task = bar.add_task("Cross-validating", total=len(folds) * recipe.steps)
            rows = [
                asdict(row)
                for fold in folds
                for row in predict_held_out(
                    patches, fold, recipe, chosen, lambda: bar.advance(task)
                )
            ]
            pd.DataFrame(rows).round(2).to_csv(HELD_OUT, index=False)
        if train:
            task = bar.add_task("Training", total=Recipe().steps)
            encoder = trained_encoder(patches, Recipe(), chosen, lambda: bar.advance(task))
        else:
            encoder = load_model().encoder
    publish(encoder, data)


def publish(encoder: Encoder, data: Path) -> None:
    head, card = calibrated_card(
        encoder.build_embedder(torch.device("cpu"), exact=True),
        load_patches(data / "brca-m2c"),
        load_expert_regions(data / "htt"),
        pd.read_csv(HELD_OUT),
        BUNDLED_MODELS[DEFAULT_MODEL].with_suffix(".png"),
    )
    save_model(Model(card, encoder, head), BUNDLED_MODELS[DEFAULT_MODEL])
    write_text(DOCS / "model-card.md", card.text + _FOOTER)


if __name__ == "__main__":
    typer.run(main)
