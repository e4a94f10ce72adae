"""High, low or not assessable, and why. The window, commands, tables and training all ask here."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_weakstil.model.embedding import Flaw
from napari_weakstil.scoring.findings import Findings

Category = Literal["high", "low", "not assessable"]

_REMEDIES = {
    Flaw.OUT_OF_FOCUS: "Scan it again in focus",
    Flaw.UNDER_PEN: "Clean the slide and scan it again",
    Flaw.FOLDED: "Use another section",
    Flaw.TOO_DARK: "Scan it again with more light",
    Flaw.TOO_FADED: "Stain it again",
    Flaw.DAMAGED: "Copy or scan the slide again",
}


def is_high(percents: ArrayLike, cutoff_percent: float) -> NDArray[np.bool_]:
    """Strictly above the cut-off, on the score as it is shown: to one decimal."""
    # numpy's own rounding takes 20.05 down, and printing takes it up.
    return np.greater(np.vectorize(round, otypes=[float])(percents, 1), cutoff_percent)


@dataclass(frozen=True)
class Verdict:
    category: Category
    cutoff_percent: float
    is_borderline: bool = False
    """The score is nearer to the cut-off than the model's typical error."""
    reason: str | None = None
    """Why it is not assessable, and the remedy."""

    @classmethod
    def of_score(cls, percent: float, cutoff_percent: float, error_points: float) -> "Verdict":
        category: Category = "high" if is_high(percent, cutoff_percent) else "low"
        return cls(category, cutoff_percent, abs(percent - cutoff_percent) < error_points)

    @property
    def words(self) -> str:
        if self.category == "not assessable":
            return "Not assessable"
        side = f"{'>' if self.category == 'high' else '≤'} {self.cutoff_percent:g}%"
        if self.is_borderline:
            return f"Borderline {self.category} ({side})"
        return f"{self.category.capitalize()} ({side})"


def why_not_assessable(findings: Findings) -> str | None:
    """The reason and the remedy, if the bed's tissue cannot give a score."""
    limits, flaws = findings.limits, findings.left_out.areas_mm2
    if Flaw.OTHER_STAIN in flaws:
        return "The stain is not H&E. Score the H&E section of this block."
    if max(findings.size_ratio, 1 / findings.size_ratio) > limits.max_size_ratio:
        return wrong_size_words(findings)
    if findings.left_out_share > limits.max_left_out_share:
        return (
            f"{left_out_words(findings)}, so the rest cannot stand for the bed. "
            f"{_REMEDIES[next(iter(flaws))]}, or exclude that part if the rest is typical."
        )
    if has_too_little_stroma(findings):
        share = findings.stroma_share or 0
        return (
            f"Too little stroma: {share:.1%} of the tissue and {share * findings.readable_mm2:.4f} "
            f"mm², where {limits.min_stroma_share:.0%} and {limits.min_stroma_mm2:g} mm² are "
            "needed. Draw a bed that takes in more of it, or use another section."
        )
    return None


def has_too_little_stroma(findings: Findings) -> bool:
    share, limits = findings.stroma_share, findings.limits
    return share is not None and (
        share < limits.min_stroma_share or share * findings.readable_mm2 < limits.min_stroma_mm2
    )


def left_out_words(findings: Findings) -> str:
    """Names each flaw that is a tenth or more of all that is left out."""
    areas = findings.left_out.areas_mm2
    named = [flaw.words for flaw, mm2 in areas.items() if mm2 >= sum(areas.values()) / 10]
    return f"{findings.left_out_share:.0%} of the bed's tissue is {' or '.join(named)}"


def wrong_size_words(findings: Findings) -> str:
    ratio, mpp = findings.size_ratio, findings.grid.mpp
    return (
        f"Nuclei look about {max(ratio, 1 / ratio):g} times too "
        f"{'large' if ratio > 1 else 'small'} for {mpp:.3g} µm/px. Check the pixel size (--mpp): "
        f"it may be near {mpp / ratio:.2g}."
    )
