"""weakstil models"""

from dataclasses import asdict
from typing import Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.output import failing_with_a_sentence, print_result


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
            fields = {"kind": "model", **asdict(card), "encoder": asdict(header.encoder)}
            print_result(fields, f"{text}\n\n{card.text}" if name else text, as_json)
    if not name:
        for spec, licence in catalog.PUBLISHED_ENCODERS.values():
            print_result(
                {"kind": "encoder", "name": spec.name, "licence": licence, "encoder": asdict(spec)},
                f"{spec.name} (encoder, {licence})\n  timm/{spec.architecture}, fetched on first "
                "use. It has no head: for `weakstil embed` only.",
                as_json,
            )
