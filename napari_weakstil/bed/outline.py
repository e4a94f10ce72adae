"""What an outline file holds, before the user says which of its classes is the bed."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path
from typing import Literal

import shapely

from napari_weakstil.bed.class_names import UNCLASSIFIED, class_key, exclusion_name
from napari_weakstil.bed.correction import Correction
from napari_weakstil.bed.geometry import Area, repaired
from napari_weakstil.bed.tumor_bed import Exclusion, TumorBed
from napari_weakstil.errors import BedError

BED_CLASS, WHOLE_TISSUE_CLASS = "Tumor bed", "Whole tissue"
"""In the files that this tool writes."""

Unit = Literal["px", "mask px", "µm"]

# Neighbors in a mask, or shapes drawn edge to edge, share a sliver.
_MIN_OVERLAP_SHARE = 0.01


class ClassRole(StrEnum):
    BED = "bed"
    LEFT_OUT = "leave out"
    IGNORED = "ignore"


@dataclass(frozen=True)
class ClassChoice:
    """What the user has said. Of the other classes, those named like an exclusion are left out."""

    bed: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.bed or self.left_out or self.ignored)


@dataclass(frozen=True)
class ClassUse:
    """What became of each class of an outline."""

    bed: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()
    overlapping: tuple[str, ...] = ()
    """Those of the ignored that lie in the bed, so that their tissue is scored."""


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
            spellings.setdefault(class_key(shape.label), shape.label)
        return list(spellings.values())

    def has(self, classes: Iterable[str]) -> bool:
        return _keys(classes) <= _keys(self.classes)

    def proposed_roles(self, choice: ClassChoice) -> dict[str, ClassRole | None]:
        """By class. None where neither the user nor the class's name has said."""
        regions = _keys(shape.label for shape in self.shapes if not shape.exclusion)
        # The last word counts, so a class that is named as the bed is the bed.
        said = (
            dict.fromkeys(_keys(choice.left_out), ClassRole.LEFT_OUT)
            | dict.fromkeys(_keys(choice.ignored), ClassRole.IGNORED)
            | dict.fromkeys(_keys(choice.bed), ClassRole.BED)
        )
        by_name = dict.fromkeys(_keys(self.classes) - regions, ClassRole.LEFT_OUT)
        roles = by_name | said
        return {name: roles.get(class_key(name)) for name in self.classes}

    def to_bed(self, choice: ClassChoice | None = None) -> tuple[TumorBed, ClassUse]:
        # The classes of the file that an export was made from are no longer in it.
        if not choice or (self.is_own and not (choice.bed and self.has(choice.bed))):
            choice = ClassChoice()
        roles = self._roles(choice)
        role_of = {class_key(name): role for name, role in roles.items()}
        regions, exclusions, ignored = [], [], []
        for shape in self.shapes:
            role = role_of[class_key(shape.label)]
            if shape.own_exclusion or role is ClassRole.LEFT_OUT:
                exclusions.append(Exclusion(shape.area, shape.exclusion or shape.label))
            elif role is ClassRole.BED:
                regions.append(shape.area)
            else:
                ignored.append(shape)
        names = [tuple(name for name in roles if roles[name] is role) for role in ClassRole]
        if self.is_own and names[0] == (WHOLE_TISSUE_CLASS,):
            return TumorBed((), tuple(exclusions), True, self.corrections), ClassUse(*names)
        bed = TumorBed(tuple(regions), tuple(exclusions), corrections=self.corrections)
        inside = _keys(shape.label for shape in ignored if _overlaps(bed.area, shape.area))
        overlapping = tuple(name for name in roles if class_key(name) in inside)
        return bed, replace(ClassUse(*names), overlapping=overlapping)

    def _roles(self, choice: ClassChoice) -> dict[str, ClassRole]:
        if missing := [name for name in choice.bed if not self.has([name])]:
            raise ClassChoiceError(
                f"{self.path.name} has no class '{missing[0]}'. "
                f"Choose from: {', '.join(self.classes)}.",
                self,
            )
        proposed = self.proposed_roles(choice)
        undecided = [name for name, role in proposed.items() if role is None]
        if not choice.bed and not undecided:
            raise ClassChoiceError(
                f"{self.path.name} holds only exclusions: {', '.join(self.classes)}. Outline the "
                "tumor bed too, or say which is the bed (--class).",
                self,
            )
        if not choice.bed and len(undecided) > 1:
            raise ClassChoiceError(
                f"{self.path.name} has several classes: {', '.join(undecided)}. "
                "Say which is the tumor bed (--class).",
                self,
            )
        rest = ClassRole.IGNORED if choice.bed else ClassRole.BED
        return {name: role or rest for name, role in proposed.items()}


class ClassChoiceError(BedError):
    """The file has several classes, and the user has to say which make the bed."""

    def __init__(self, message: str, outline: Outline) -> None:
        super().__init__(message)
        self.outline = outline


def _keys(names: Iterable[str]) -> set[str]:
    return set(map(class_key, names))


def _overlaps(bed: Area, other: Area) -> bool:
    if not bed.intersects(other.envelope):
        return False
    near = repaired(shapely.clip_by_rect(bed, *other.bounds))
    return bool(near.intersection(other).area > _MIN_OVERLAP_SHARE * min(bed.area, other.area))
