"""What a reader says a region is, against the model."""

import re
from dataclasses import dataclass
from enum import StrEnum

from napari_weakstil.bed.geometry import Area

_CLASS = re.compile(r"Correction: (.+?)(?: of ([\d.]+)%)?( \(found\))?")


class Claim(StrEnum):
    TUMOR = "tumor"
    STROMA = "stroma"
    NOT_LYMPHOCYTES = "not lymphocytes"
    OWN_SCORE = "own sTIL%"


@dataclass(frozen=True)
class Correction:
    area: Area
    claim: Claim
    stil_percent: float | None = None
    """For `Claim.OWN_SCORE`."""
    is_found: bool = False
    """By Find similar, and not painted."""

    def __post_init__(self) -> None:
        # A claim that is given as a word equals its member, but would fail each test by identity.
        object.__setattr__(self, "claim", Claim(self.claim))
        percent = self.stil_percent
        if (self.claim is Claim.OWN_SCORE) != (percent is not None and 0 <= percent <= 100):
            raise ValueError(
                "a reader's own sTIL%, and no other correction, has a score of 0 to 100"
            )

    @property
    def words(self) -> str:
        percent = "" if self.stil_percent is None else f" of {self.stil_percent:g}%"
        return f"{self.claim}{percent}{' (found)' * self.is_found}"

    @property
    def class_name(self) -> str:
        """In an exported bed."""
        return f"Correction: {self.words}"

    @classmethod
    def of_class(cls, area: Area, name: str) -> "Correction | None":
        if (match := _CLASS.fullmatch(name)) and match[1] in list(Claim):
            return cls(area, Claim(match[1]), float(match[2]) if match[2] else None, bool(match[3]))
        return None

    def says_as(self, other: "Correction") -> bool:
        return (self.claim, self.stil_percent) == (other.claim, other.stil_percent)
