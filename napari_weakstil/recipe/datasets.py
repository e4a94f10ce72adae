"""The public data behind the bundled model: dotted patches, other stains and expert regions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image

PATCH_MPP = 0.5
REGION_MPP = 1.302
_MIN_EXPERTS = 4


@dataclass(frozen=True)
class DottedPatch:
    """A patch at `PATCH_MPP` with a dot on each nucleus."""

    name: str
    pixels: NDArray[np.uint8]
    dots: NDArray[np.int64]
    """Rows of y, x and class, numbered as in `Nucleus`."""
    is_published_test: bool = False

    @property
    def dots_um(self) -> NDArray[np.float64]:
        """One x, y a nucleus."""
        last_px = np.array(self.pixels.shape[1::-1]) - 1
        places: NDArray[np.float64] = (self.dots[:, 1::-1].clip(0, last_px) + 0.5) * PATCH_MPP
        return places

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


@dataclass(frozen=True, eq=False)
class SlidePicture:
    name: str
    slide: str
    """Or patient: what is held out as a whole."""
    picture: Image.Image
    """At `PATCH_MPP`."""


@dataclass(frozen=True)
class ExpertRegion:
    """A region at `REGION_MPP` with the mean score of the experts who could evaluate it."""

    path: Path
    slide: str
    experts: int
    stil_percent: float
    """NaN if none could."""

    @property
    def is_evaluable(self) -> bool:
        return self.experts >= _MIN_EXPERTS


def load_patches(folder: Path) -> list[DottedPatch]:
    """Read `images/` and `labels/` as BRCA-M2C publishes them."""
    published_test = (folder / "published-test.txt").read_text().split()
    return [
        DottedPatch(
            path.stem,
            np.array(Image.open(path).convert("RGB")),
            np.loadtxt(folder / "labels" / f"{path.stem}_gt_class_coords.txt").astype(np.int64),
            path.name in published_test,
        )
        for path in sorted((folder / "images").glob("*.png"))
    ]


def load_other_stains(folder: Path) -> list[SlidePicture]:
    """A subfolder holds the tiles of one slide."""
    return [
        SlidePicture(path.name, path.parent.name, Image.open(path).convert("RGB"))
        for path in sorted(folder.glob("*/*.jpg"))
    ]


def load_expert_regions(folder: Path) -> list[ExpertRegion]:
    table = pd.read_csv(folder / "labels.csv")
    scores = table["stil_experts"].str.split(";", expand=True).replace("NA", np.nan).astype(float)
    return [
        ExpertRegion(folder / "images" / image, slide, experts, percent)
        for image, slide, experts, percent in zip(
            table["image"], table["slide"], table["n_evaluable"], scores.mean(axis=1), strict=True
        )
    ]
