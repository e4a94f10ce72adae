"""Version 1 model files held weights, and left the numbers around them to the code."""

import json
from typing import Any

from napari_weakstil.model.spec import EncoderSpec

_CONSTANTS = {
    "tissue": {
        "min_texture": 2.0,
        "min_evidence": 60.0,
        "neutral_stain": 2.0,
        "max_ink_green_excess": 20.0,
        "min_brightness": 12.0,
        "min_neighbor_share": 0.7,
        "min_tile_share": 0.02,
        "overview_evidence": 20.0,
    },
    "counting": {"lymphocyte_area_um2": 50.2, "min_stroma_share": 0.05, "min_count": 1e-3},
    "cut_fading": 4,
}
_DAMPING = {"trace_count": 0.03, "gain": 1.06}
_STEADYING = {
    "luma": (0.3, 0.587, 0.113),
    "color_px": 8,
    "softening": 0.138,
    "unstained_green": 0.747,
    "stained_green": 0.672,
    "min_weight": 1e-3,
}
_HASHED_FIELDS = (
    "kind", "architecture", "stages", "input_px", "mean", "std", "split", "config",
    "joins_patch_mean",
)  # fmt: skip


def upgraded_encoder(fields: dict[str, Any]) -> dict[str, Any]:
    """The header's `encoder`, with the numbers that it was fitted under."""
    return (
        fields
        | _CONSTANTS
        | {
            "damping": _DAMPING if fields["kind"] == "cells" else None,
            "steadying": _STEADYING if fields["is_steadied"] else None,
        }
    )


def hash_context(spec: EncoderSpec) -> str:
    """What the file's `encoder_sha256` covers beside the weights."""
    values = [getattr(spec, name) for name in _HASHED_FIELDS]
    return json.dumps([*values, spec.steadying is not None])
