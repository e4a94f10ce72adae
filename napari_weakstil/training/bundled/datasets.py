"""The public data behind the bundled model: BRCA-M2C patches and HTT expert regions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

PATCH_MPP = 0.5
REGION_MPP = 1.302
_MIN_EXPERTS = 4

LYMPHOCYTE, TUMOR_CELL = 1, 2


@dataclass(frozen=True)
class DottedPatch:
    """A patch at `PATCH_MPP` with a dot on each nucleus."""

    name: str
    pixels: NDArray[np.uint8]
    dots: NDArray[np.int64]
    """Rows of y, x and class. Class 3 is a stromal cell."""

    @property
    def patient(self) -> str:
        return self.name[: len("TCGA-A7-A0D9")]

    @property
    def site(self) -> str:
        return self.name.split("-")[1]

    @property
    def area_mm2(self) -> float:
        return self.pixels[..., 0].size * (PATCH_MPP / 1000) ** 2

    def density_per_mm2(self, cell_class: int) -> float:
        return float((self.dots[:, 2] == cell_class).sum() / self.area_mm2)


@dataclass(frozen=True)
class ExpertRegion:
    """A region at `REGION_MPP` with the mean scores of the experts who could evaluate it."""

    path: Path
    slide: str
    stil_percent: float
    stroma_percent: float


def load_patches(folder: Path) -> list[DottedPatch]:
    """Read `images/` and `labels/` as BRCA-M2C publishes them."""
    return [
        DottedPatch(
            path.stem,
            np.array(Image.open(path).convert("RGB")),
            np.loadtxt(folder / "labels" / f"{path.stem}_gt_class_coords.txt").astype(np.int64),
        )
        for path in sorted((folder / "images").glob("*.png"))
    ]


def load_expert_regions(folder: Path) -> list[ExpertRegion]:
    """Read `labels.csv` and keep the regions that at least four experts could evaluate."""
    table = pd.read_csv(folder / "labels.csv")
    return [
        ExpertRegion(
            folder / "images" / row["image"],
            row["slide"],
            _mean_score(row["stil_experts"]),
            _mean_score(row["stroma_pct_experts"]),
        )
        for _, row in table[table["n_evaluable"] >= _MIN_EXPERTS].iterrows()
    ]


def _mean_score(scores: str) -> float:
    return float(np.mean([float(score) for score in scores.split(";") if score != "NA"]))
