"""weakstil models"""

from dataclasses import asdict
from typing import Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.output import failing_with_a_sentence, print_result
from napari_weakstil.model.presets import PRESETS


def models(
    name: Annotated[str | None, typer.Argument(help="Print this model's whole card.")] = None,
    as_json: options.Json = False,
) -> None:
    """List models and encoders, with their licences."""
    from napari_weakstil.model import catalog

    with failing_with_a_sentence():
        for model in [name] if name else catalog.BUNDLED_MODELS:
            header = catalog.read_header(catalog.model_path(model))
            card = header.card
            text = f"{card.name} (model, {card.licence})\n  {card.summary}"
            encoder_spec = asdict(header.encoder) if header.encoder else None
            fields = {"kind": "model", **asdict(card), "encoder": encoder_spec}
            print_result(fields, f"{text}\n\n{card.text}" if name else text, as_json)
    if not name:
        for encoder, preset in PRESETS.items():
            print_result(
                {"kind": "encoder", "name": encoder, "licence": preset.licence},
                f"{encoder} (encoder, {preset.licence})\n  {preset.summary}",
                as_json,
            )
