"""What the reader says about a slide."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    TO_DO = "to do"
    DONE = "done"
    UNSURE = "unsure"
    NOT_ASSESSABLE = "not assessable"


@dataclass(frozen=True)
class Reading:
    status: Status = Status.TO_DO
    comment: str = ""
    stil_percent: float | None = None
    blind_stil_percent: float | None = None
    """The reader's last score from before the model's had ever been shown."""
    model_seen: bool = False

    def findings(self) -> dict[str, str]:
        """By label, for a report."""
        findings = {"Status": str(self.status)}
        if self.stil_percent is not None:
            findings["sTIL"] = f"{self.stil_percent:g}%"
        if self.blind_stil_percent is not None:
            findings["sTIL, read blind"] = f"{self.blind_stil_percent:g}%"
        return findings | ({"Comment": self.comment} if self.comment else {})


def parse_number(text: str) -> float:
    """As people type one: with a decimal comma, a percent sign or spaces."""
    return float(text.replace(",", ".").replace("%", ""))


def parse_percent(text: str) -> float | None:
    if text.strip() and not 0 <= parse_number(text) <= 100:
        raise ValueError(text)
    return parse_number(text) if text.strip() else None


class Blinding(StrEnum):
    """When a reader sees what the model says."""

    OPEN = "open"
    REVEALED = "revealed"
    """After each reading."""
    NEVER = "never"

    def hides(self, reading: Reading) -> bool:
        return self is Blinding.NEVER or (
            self is Blinding.REVEALED and reading.stil_percent is None
        )
