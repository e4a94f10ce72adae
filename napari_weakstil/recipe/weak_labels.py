"""Pictures with weak labels: the model-labelled outlines of `labels.csv`, and published masks."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from napari_weakstil.model.points import POINT_UM
from napari_weakstil.recipe.datasets import PATCH_MPP, SlidePicture
from napari_weakstil.recipe.kinds import CODES
from napari_weakstil.slide.opening import open_slide

LABELS = Path(__file__).with_name("labels.csv")

_LOBULAR_SLIDE, _LOBULAR_CASE = "atlas/breast-lobular.svs", "breast-lobular-carcinoma"
_TILE_PX = 512
_PX_PER_POINT = round(POINT_UM / PATCH_MPP)
_NUCLS_MPP = 0.2
# Not recorded, and judged from the nuclei's size.
_BRECAHAD_MPP = 0.25
_NUCLS_KINDS = {
    "lymphocyte": "lymphoid",
    "plasma_cell": "lymphoid",
    "tumor": "tumor",
    "fibroblast": "fibrous",
    "macrophage": "fibrous",
}


@dataclass(frozen=True, eq=False)
class WeakPicture(SlidePicture):
    kinds: NDArray[np.uint8]
    """One of `CODES` for each point."""
    is_model_labelled: bool = False

    @property
    def whole_kind(self) -> str | None:
        """Its kind, if it has only one."""
        return list(CODES)[self.kinds[0, 0]] if np.ptp(self.kinds) == 0 else None


def load_weak_pictures(data: Path) -> list[WeakPicture]:
    return [*_outlined(data), *_nucls(data / "breast-extra/nucls")]


def _outlined(data: Path) -> Iterator[WeakPicture]:
    """An outline is x,y pairs in tenths of the picture, or empty for all. Later rows lie on top."""
    rows: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for name, kind, outline in pd.read_csv(LABELS, keep_default_na=False).itertuples(False):
        rows[name].append((kind, outline))
    lobular = open_slide(data / _LOBULAR_SLIDE)
    for name, outlines in rows.items():
        file, _, corner = name.partition("@")
        path = data / file
        if corner:
            x, y = map(int, corner.split("_"))
            picture = Image.fromarray(lobular.read(0, x, y, _TILE_PX, _TILE_PX))
        else:
            mpp = _BRECAHAD_MPP if "brecahad" in file else PATCH_MPP
            picture = _resampled(Image.open(path), mpp)
        kinds = _blank_kinds(picture)
        for kind, outline in outlines:
            pairs = [pair.split(",") for pair in (outline or "0,0 10,0 10,10 0,10").split()]
            corners = np.array(pairs, float) / 10 * kinds.size - 0.5
            ImageDraw.Draw(kinds).polygon(corners.ravel().tolist(), CODES[kind])
        is_model_labelled = "bcss" not in file and np.asarray(kinds).any()
        # BCSS outlines all tumor, and BreCaHAD marks some of its nuclei.
        if "bcss" in file or "brecahad" in file:
            mask = Image.open(path.parents[1] / "masks" / f"{path.stem}.png")
            kinds.paste(CODES["tumor"], mask=mask.resize(kinds.size))
        slide = _slide_of(Path(file))
        yield WeakPicture(name, slide, picture, np.asarray(kinds), bool(is_model_labelled))


def _slide_of(file: Path) -> str:
    """BCSS and BreCaHAD name no patients here, so each is held out as a whole."""
    if file.parts[0] == "atlas":
        return _LOBULAR_CASE if file.suffix == ".svs" else file.parent.name
    return f"tnbc-{file.name[:2]}" if file.parts[1] == "tnbc" else file.parts[1]


def _nucls(folder: Path) -> Iterator[WeakPicture]:
    for path in sorted((folder / "images").iterdir()):
        picture = _resampled(Image.open(path), _NUCLS_MPP)
        kinds = _blank_kinds(picture)
        for _, row in pd.read_csv(folder / "annots" / f"{path.stem}.csv").iterrows():
            box = row[["xmin", "ymin", "xmax", "ymax"]] * _NUCLS_MPP // POINT_UM
            kind = _NUCLS_KINDS.get(row["raw_classification"], "unsure")
            ImageDraw.Draw(kinds).rectangle(box.tolist(), CODES[kind])
        yield WeakPicture(path.stem, path.stem.removesuffix("-DX1"), picture, np.asarray(kinds))


def _resampled(picture: Image.Image, mpp: float) -> Image.Image:
    """To `PATCH_MPP`, and cut to whole points."""
    width, height = (int(side * mpp // POINT_UM) for side in picture.size)
    box = 0, 0, width * POINT_UM / mpp, height * POINT_UM / mpp
    return picture.convert("RGB").resize((width * _PX_PER_POINT, height * _PX_PER_POINT), box=box)


def _blank_kinds(picture: Image.Image) -> Image.Image:
    return Image.new("L", (picture.width // _PX_PER_POINT, picture.height // _PX_PER_POINT))
