"""What a model file says about itself. Imports no torch, so that listing models is quick."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Literal

from napari_weakstil.model.rules import (
    CountRule,
    Damping,
    InspectionRule,
    Limits,
    MarkRule,
    Steadying,
)
from napari_weakstil.slide.tissue_rule import TissueRule

if TYPE_CHECKING:
    from napari_weakstil.slide.base import Slide

DEFAULT_MODEL = "m2c-stroma"

TILE_UM = 256.0
"""The paper's tile: 512 px at 0.5 µm/px."""

PAPER_TILE_PX = 512
PAPER_MAX_MPP = 0.6
"""The coarsest scan that passes for the paper's 0.5 µm/px."""

SQUARES_PER_TILE = 8
"""Tissue and bed are measured on this grid of 32 µm squares, whatever the encoder's own grid."""

LYMPHOCYTE_AREA_UM2 = CountRule.lymphocyte_area_um2
"""From equation 1 of the paper."""

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


class HeadKind(StrEnum):
    LINEAR = "linear"
    TWO_LAYER = "two-layer"
    TANH = "tanh"
    GATED = "gated"
    STROMA = "stroma"
    ECTIL = "ectil"


class Tiling(StrEnum):
    """How a tile reaches a network that was made for smaller pictures."""

    SPLIT = "split"
    SHRINK = "shrink"


@dataclass(frozen=True)
class EncoderSpec:
    """An encoder's architecture and preprocessing."""

    name: str
    kind: Literal["nuclei", "cells", "pooled", "timm", "transformers"]
    """`nuclei` marks each nucleus, and `cells` only maps their density.

    `pooled` averages the last stage over the tile. The others are whole models of those
    libraries, with their own pooling.
    """
    architecture: str
    """A name in the library's own registry."""
    stages: tuple[int, ...]
    """Which of timm's feature maps are used, finest first."""
    input_px: int
    """The side to which a whole tile is resized."""
    max_mpp: float
    """Coarser scans are refused."""
    mean: tuple[float, float, float] = IMAGENET_MEAN
    std: tuple[float, float, float] = IMAGENET_STD
    split: Literal[1, 2] = 1
    """The network sees each tile as this many parts a side, and gives a vector for each."""
    config: str = "{}"
    """JSON: timm's model arguments, or the configuration of transformers."""
    joins_patch_mean: bool = False
    """For a transformer: the mean patch token is appended to the class token."""
    licence: str = ""
    tissue: TissueRule = field(default_factory=TissueRule)
    inspection: InspectionRule = field(default_factory=InspectionRule)
    limits: Limits = field(default_factory=Limits)
    counting: CountRule = field(default_factory=CountRule)
    marking: MarkRule = field(default_factory=MarkRule)
    damping: Damping | None = None
    steadying: Steadying | None = None
    cut_fading: float = 0
    """A square fades by this power of its share that is not excluded."""

    @property
    def counts_nuclei(self) -> bool:
        """If so, its features are those of `SquareFeature`."""
        return self.kind in ("nuclei", "cells")

    def __post_init__(self) -> None:
        # timm would take "hf-hub:..." or "local-dir:..." as a place to load from.
        if not re.fullmatch(r"[\w.]+", self.architecture):
            raise ValueError(f"'{self.architecture}' is not the name of an architecture")
        if not len(self.mean) == len(self.std) == 3:
            raise ValueError("the mean and std of its three input colors are not stated")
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
    caution: str = ""
    """A sentence that is shown beside each of its scores."""
    fitted_on: tuple[str, ...] = ()
    """Fingerprints of the slides whose labels the head has seen."""
    encoder_patients: tuple[str, ...] = ()
    """TCGA barcodes of the patients whose tissue trained the encoder, where they are known."""
    out_of_fold_percents: dict[str, float] = field(default_factory=dict)
    """By fingerprint: what a head that had not seen that slide's label gave it."""

    def has_seen(self, slide: "Slide") -> bool:
        return bool(self.fitted_on) and (
            slide.fingerprint in self.fitted_on or slide.version_1_fingerprint in self.fitted_on
        )
