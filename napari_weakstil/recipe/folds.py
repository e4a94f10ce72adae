"""All the recipe's data, and the parts of it that each check leaves out of training."""

from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from napari_weakstil.recipe import datasets
from napari_weakstil.recipe.datasets import DottedPatch, SlidePicture
from napari_weakstil.recipe.fit_encoder import Recipe
from napari_weakstil.recipe.weak_labels import WeakPicture, load_weak_pictures

_FOLD_STEPS = 3500
# The seed, the sites and the other slides. Each fold gets a small-celled tumor.
_FOLDS = (
    (1, ("A8", "UL", "UU", "W8", "XX", "Z7"), (
        "BS12", "breast-lobular-carcinoma", "giardia", "hodgkin", "pancreas-adenosquamous",
        "reactive-atypia", "tnbc-01", "tnbc-02", "tnbc-03", "brain-mucormycosis_GMS",
        "glycogenstorage_PASD", "helicobacterpylori_IHC",
    )),
    (3, ("AC",), (
        "pituitary-adenoma", "venous-invasion", "BS5", "abdominal-mesothelioma", "celiac-disease",
        "fistula", "pleomorphism", "brecahad", "tnbc-04", "tnbc-06", "tnbc-08", "tnbc-10",
        "her2-cish_cish",
    )),
)  # fmt: skip


@dataclass(frozen=True)
class Data:
    patches: list[DottedPatch]
    weak: list[WeakPicture]
    other_stains: list[SlidePicture]

    @classmethod
    def load(cls, folder: Path) -> "Data":
        return cls(
            datasets.load_patches(folder / "brca-m2c"),
            load_weak_pictures(folder),
            datasets.load_other_stains(folder / "atlas/stains"),
        )

    @property
    def he_pictures(self) -> list[SlidePicture]:
        dotted = [SlidePicture(p.name, p.patient, Image.fromarray(p.pixels)) for p in self.patches]
        return [*dotted, *self.weak]

    @property
    def slides(self) -> set[str]:
        """Or patients, where those are known."""
        return {p.patient for p in self.patches} | {
            p.slide for p in [*self.weak, *self.other_stains]
        }

    def of(self, slides: set[str]) -> "Data":
        return Data(
            [patch for patch in self.patches if patch.patient in slides],
            [picture for picture in self.weak if picture.slide in slides],
            [picture for picture in self.other_stains if picture.slide in slides],
        )


@dataclass(frozen=True, eq=False)
class HoldOut:
    recipe: Recipe
    """Shorter than the bundled model's, and with a seed of its own."""
    training: Data
    held_out: Data
    """No site or slide of it is in `training`."""
    published: list[DottedPatch]
    """In the last fold, the test patches of the data's authors. No patient of them trains it."""


def folds_of(data: Data) -> list[HoldOut]:
    folds: list[HoldOut] = []
    for seed, sites, slides in _FOLDS:
        barcodes = tuple(f"TCGA-{site}" for site in sites)
        held_out = {*slides, *(slide for slide in data.slides if slide.startswith(barcodes))}
        is_last = len(folds) == len(_FOLDS) - 1
        published = [patch for patch in data.patches if is_last and patch.is_published_test]
        training = data.slides - held_out - {patch.patient for patch in published}
        recipe = Recipe(steps=_FOLD_STEPS, seed=seed)
        folds.append(HoldOut(recipe, data.of(training), data.of(held_out), published))
    return folds
