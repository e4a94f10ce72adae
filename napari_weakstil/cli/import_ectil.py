"""weakstil import-ectil"""

from pathlib import Path
from typing import Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.output import failing_with_a_sentence, print_result


def import_ectil(
    checkpoint: Annotated[Path, typer.Argument(help="One of ECTIL's *_weights_only.ckpt files.")],
    weights: Annotated[Path, typer.Option(metavar="FILE", help="RetCCL's weights.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The .safetensors model to write.")],
    as_json: options.Json = False,
) -> None:
    """Make a model of a published ECTIL checkpoint."""
    if out.suffix != ".safetensors" or out.resolve() in (checkpoint.resolve(), weights.resolve()):
        raise typer.BadParameter("--out must be a new file that ends in .safetensors.")
    from napari_weakstil.model import ectil
    from napari_weakstil.model.file import save_model

    with failing_with_a_sentence():
        save_model(ectil.import_ectil(checkpoint, weights, out.stem), out)
    print_result({"model": str(out)}, f"Wrote {out}.", as_json)
