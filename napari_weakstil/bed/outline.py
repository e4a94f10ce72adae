"""What an outline file holds, before the user says which of its classes is the bed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from napari_weakstil.bed.geometry import Area
from napari_weakstil.bed.tumor_bed import Exclusion, TumorBed
from napari_weakstil.errors import BedError

UNCLASSIFIED = "(unclassified)"
EXCLUSION_CLASS = "Exclusion"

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


class ClassChoiceError(BedError):
    """The file has several classes, and the user has to say which make the bed."""


@dataclass(frozen=True)
class Shape:
    area: Area
    label: str = UNCLASSIFIED


@dataclass(frozen=True)
class Outline:
    path: Path
    shapes: tuple[Shape, ...]
    unit: Unit = "px"

    @property
    def classes(self) -> list[str]:
        """One spelling of each class, in the file's order."""
        spellings: dict[str, str] = {}
        for shape in self.shapes:
            spellings.setdefault(_plain(shape.label), shape.label)
        return list(spellings.values())

    @property
    def region_classes(self) -> list[str]:
        return [name for name in self.classes if not exclusion_name(name)]

    def has(self, classes: Sequence[str]) -> bool:
        return {_plain(name) for name in classes} <= {_plain(name) for name in self.classes}

    def to_bed(self, classes: Sequence[str] = ()) -> TumorBed:
        """Shapes of `classes` are the regions; those named like an exclusion are cut out."""
        chosen = {_plain(name) for name in classes or [self._only_class()]}
        if missing := [name for name in classes if not self.has([name])]:
            raise ClassChoiceError(
                f"{self.path.name} has no class '{missing[0]}'. "
                f"Choose from: {', '.join(self.classes)}."
            )
        return TumorBed(
            tuple(shape.area for shape in self.shapes if _plain(shape.label) in chosen),
            tuple(
                Exclusion(shape.area, name)
                for shape in self.shapes
                if _plain(shape.label) not in chosen and (name := exclusion_name(shape.label))
            ),
        )

    def _only_class(self) -> str:
        candidates = self.region_classes
        if not candidates:
            raise BedError(f"{self.path.name} holds only exclusions. Outline the tumor bed too.")
        if len(candidates) > 1:
            raise ClassChoiceError(
                f"{self.path.name} has several classes: {', '.join(candidates)}. "
                "Say which is the tumor bed (--class)."
            )
        return candidates[0]


def class_of(group: str | None, name: str | None) -> str:
    """A shape's own name is mostly a serial number; it counts only if it marks an exclusion."""
    return name if name and exclusion_name(name) else (group or "").strip() or UNCLASSIFIED


def exclusion_name(label: str) -> str | None:
    """The guideline's name for a class that is left out of the score."""
    matches = (n for n, p in _EXCLUSION_PATTERNS.items() if re.fullmatch(p, _plain(label)))
    return next(matches, None)


def _plain(label: str) -> str:
    return " ".join(label.casefold().replace("_", " ").split())
