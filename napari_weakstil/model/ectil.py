"""Join one of ECTIL's published heads to its encoder, RetCCL."""

from pathlib import Path

import torch

from napari_weakstil.errors import ModelError
from napari_weakstil.model.checkpoints import read_checkpoint
from napari_weakstil.model.file import Model
from napari_weakstil.model.heads import Ectil
from napari_weakstil.model.published import load_encoder
from napari_weakstil.model.spec import ModelCard

_LAYER_NAMES = {
    "net.post_encoder.2": "hidden",
    "net.classifier.2": "score",
    "net.attention.attention_hidden.0": "attention_hidden",
    "net.attention.gate.0": "attention_gate",
    "net.attention.attention": "attention",
}

_TEXT = """# Model card: {name}

An ECTIL head (Schirris et al., NKI; Apache-2.0, for research) on RetCCL (Wang et al.; GPL-3.0,
non-commercial), imported from `{file}`. Tiles are weighted by ECTIL's attention.

- Its authors validated it on all tissue, not inside tumor beds. Choose whole tissue to match them.
- They report r 0.61 on 356 TCGA slides. It under-calls inflamed slides: those labelled 50% or more
  average 67% and are predicted at 34%.
- Tiles and tissue are found by this tool, and each tile also counts by its share of tissue, so a
  score will differ somewhat from that of ECTIL's own code. Nothing was measured on import.
"""


def import_ectil(checkpoint: Path, retccl_weights: Path, name: str) -> Model:
    tensors = {}
    for key, value in read_checkpoint(checkpoint).items():
        layer, _, parameter = key.rpartition(".")
        tensors[f"{_LAYER_NAMES.get(layer, layer)}.{parameter}"] = value
    encoder = load_encoder("retccl", retccl_weights)
    head = Ectil(encoder.embedder(torch.device("cpu")).feature_count)
    try:
        head.load_state_dict(tensors, strict=True)
    except RuntimeError as error:
        raise ModelError(
            f"{checkpoint.name} is not an ECTIL head. Use a file named *_weights_only.ckpt."
        ) from error
    card = ModelCard(
        name,
        "An imported ECTIL head with attention, on RetCCL.",
        encoder.spec.licence,
        _TEXT.format(name=name, file=checkpoint.name),
        caution="ECTIL was validated on all tissue, not inside beds, and under-calls high scores.",
    )
    return Model(card, encoder, head.eval())
