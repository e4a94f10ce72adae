"""What an outline file holds, before the user says which of its classes is the bed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from napari_weakstil.bed.correction import Correction
from napari_weakstil.bed.geometry import Area
from napari_weakstil.bed.tumor_bed import Exclusion, TumorBed
from napari_weakstil.errors import BedError

UNCLASSIFIED = "(unclassified)"
EXCLUSION_CLASS = "Exclusion"
BED_CLASS, WHOLE_TISSUE_CLASS = "Tumor bed", "Whole tissue"
"""In the files that this tool writes."""

Unit = Literal["px", "mask px", "µm"]

_EXCLUSION_PATTERNS = {
    "DCIS": r"dcis|ductal carcinoma in situ",
    "necrosis": r"necrosis|necrotic",
    "normal lobules": r"normal lobules?",
    "artifact": r"art[ie]facts?",
    "biopsy site": r"biopsy site",
    "lymphoid aggregate": r"lymphoid aggregates?",
    "other": r"exclu(sions?|ded?)|ignore\*?",
}


@dataclass(frozen=True)
class Origin:
    """The outline file that a bed began as."""

    name: str
    sha256: str


@dataclass(frozen=True)
class Shape:
    area: Area
    label: str = UNCLASSIFIED
    own_exclusion: str | None = None
    """Its name, if this tool wrote it as an exclusion."""

    @property
    def exclusion(self) -> str | None:
        return self.own_exclusion or exclusion_name(self.label)


@dataclass(frozen=True)
class Outline:
    path: Path
    shapes: tuple[Shape, ...]
    unit: Unit = "px"
    origin: Origin | None = None
    """The file itself, or for an export of this tool what that was made from."""
    is_own: bool = False
    """Whether this tool wrote it."""
    corrections: tuple[Correction, ...] = ()

    @property
    def classes(self) -> list[str]:
        """One spelling of each class, in the file's order."""
        spellings: dict[str, str] = {}
        for shape in self.shapes:
            spellings.setdefault(_plain(shape.label), shape.label)
        return list(spellings.values())

    @property
    def region_classes(self) -> list[str]:
        regions = {_plain(shape.label) for shape in self.shapes if not shape.exclusion}
        return [name for name in self.classes if _plain(name) in regions]

    def has(self, classes: Sequence[str]) -> bool:
        return {_plain(name) for name in classes} <= {_plain(name) for name in self.classes}

    def to_bed(self, classes: Sequence[str] = ()) -> TumorBed:
        """Shapes of `classes` are the regions; those named like an exclusion are cut out."""
        # The classes of the file that an export was made from are no longer in it.
        if self.is_own and not self.has(classes):
            classes = ()
        chosen = {_plain(name) for name in classes or [self._only_class()]}
        if missing := [name for name in classes if not self.has([name])]:
            raise ClassChoiceError(
                f"{self.path.name} has no class '{missing[0]}'. "
                f"Choose from: {', '.join(self.classes)}.",
                self,
            )
        regions, exclusions = [], []
        for shape in self.shapes:
            if _plain(shape.label) in chosen and (classes or not shape.exclusion):
                regions.append(shape.area)
            elif shape.exclusion:
                exclusions.append(Exclusion(shape.area, shape.exclusion))
        if self.is_own and chosen == {_plain(WHOLE_TISSUE_CLASS)}:
            return TumorBed((), tuple(exclusions), True, self.corrections)
        return TumorBed(tuple(regions), tuple(exclusions), corrections=self.corrections)

    def _only_class(self) -> str:
        candidates = self.region_classes
        if not candidates:
            raise BedError(f"{self.path.name} holds only exclusions. Outline the tumor bed too.")
        if len(candidates) > 1:
            raise ClassChoiceError(
                f"{self.path.name} has several classes: {', '.join(candidates)}. "
                "Say which is the tumor bed (--class).",
                self,
            )
        return candidates[0]


class ClassChoiceError(BedError):
    """The file has several classes, and the user has to say which make the bed."""

    def __init__(self, message: str, outline: Outline) -> None:
        super().__init__(message)
        self.outline = outline


def class_of(group: str | None, name: str | None) -> str:
    """A shape's own name is mostly a serial number; it counts only if it marks an exclusion."""
    return name if name and exclusion_name(name) else (group or "").strip() or UNCLASSIFIED


def exclusion_name(label: str) -> str | None:
    """The guideline's name for a class that is left out of the score."""
    matches = (n for n, p in _EXCLUSION_PATTERNS.items() if re.fullmatch(p, _plain(label)))
    return next(matches, None)


def _plain(label: str) -> str:
    return " ".join(label.casefold().replace("_", " ").split())
