"""What a model file says about itself. Imports no torch, so that listing models is quick."""

import re
from dataclasses import dataclass
from typing import Literal

DEFAULT_MODEL = "m2c-stroma"

TILE_UM = 256.0
"""The paper's tile: 512 px at 0.5 µm/px."""

CELLS_PER_TILE = 8
"""Tissue and bed are measured on this grid of 32 µm cells, whatever the encoder's own grid."""

LYMPHOCYTE_AREA_UM2 = 50.2
"""From equation 1 of the paper."""

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


@dataclass(frozen=True)
class EncoderSpec:
    """An encoder's architecture and preprocessing."""

    name: str
    kind: Literal["cells", "pooled"]
    """`cells` counts nuclei in each cell; `pooled` averages the last stage over the tile."""
    architecture: str
    """A name in timm's own registry."""
    stages: tuple[int, ...]
    """Which of timm's feature maps are used, finest first."""
    input_px: int
    max_mpp: float
    """Coarser scans are refused."""
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD

    def __post_init__(self) -> None:
        # timm would take "hf-hub:..." or "local-dir:..." as a place to load from.
        if not re.fullmatch(r"[\w.]+", self.architecture):
            raise ValueError(f"'{self.architecture}' is not a timm architecture")
        if not 32 <= self.input_px <= 1024:
            raise ValueError("an encoder's input is from 32 to 1024 px wide")


@dataclass(frozen=True)
class ModelCard:
    """What a reader should know before trusting a model."""

    name: str
    summary: str
    licence: str
    text: str = ""
    """Markdown: data and credit, method, figures and known failures."""
    error_points: float | None = None
    """Mean absolute error against pathologists on held-out slides, if it was measured."""
