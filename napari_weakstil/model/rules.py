"""The numbers that decide a score, beside the weights. A model file holds and hashes them all.

The defaults are for new files, and for the checks that version 1 files lack.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class InspectionRule:
    """How the inspector's maps are read."""

    min_tissue_probability: float = 0.7
    min_flaw_probabilities: tuple[float, ...] = (0.35, 0.5, 0.7, 0.35, 0.6)
    """In the order of `SPOILING_FLAWS`."""
    min_missed_tissue_share: float = 0.3
    """Where the tissue rule misses this much of a square, the inspector's map is used."""
    min_glass_brightness: float = 200
    """In 8-bit gray levels, as are the next two."""
    max_glass_tint: float = 7
    max_glass_spread: float = 3
    max_flawed_part_share: float = 0.2
    """Past this, all the tissue that shares a feature vector with a flaw is left out."""
    min_size_evidence: float = 1.2
    """The log odds from which tissue is plainly the wrong size."""


@dataclass(frozen=True)
class Limits:
    """Past these, a bed is not assessable."""

    max_left_out_share: float = 0.3
    max_other_stain_share: float = 0.6
    min_stroma_share: float = 0.1
    min_stroma_mm2: float = 0.008
    """About eight of the 32 µm squares."""
    max_size_ratio: float = 3.0
    """Of the nuclei's size to that expected at the pixel size, or its inverse."""


@dataclass(frozen=True)
class CountRule:
    """How counts become features."""

    lymphocyte_area_um2: float = 50.2
    min_stroma_share: float = 0.05
    """Keeps the ratio of a square without stroma near zero and not at 0 / 0."""
    min_count: float = 1e-3


@dataclass(frozen=True)
class MarkRule:
    """How a `nuclei` network's maps become marks."""

    min_peak: float = 0.3
    min_lymphocyte_probability: float = 0.4
    doubt_width: float = 0.15
    """A lymphocyte's weight rises from 0 to 1 over this much probability past each threshold.

    Counted whole at once, it would make a tile's score leap with rounding and compression.
    """


@dataclass(frozen=True)
class Damping:
    """For a `cells` network, whose faint traces of lymphocytes add up to false ones."""

    trace_count: float
    gain: float


@dataclass(frozen=True)
class Steadying:
    """See `steadying`."""

    luma: tuple[float, float, float]
    color_px: int
    softening: float
    """The share of each neighbor."""
    unstained_green: float
    stained_green: float
    min_weight: float
    """So that a tile of glass alone has a mean too."""
