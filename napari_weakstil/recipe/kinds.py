"""What a weak label says about the tissue under it, as odds for what a teacher finds there."""

from dataclasses import dataclass

_NO = 0.002


@dataclass(frozen=True)
class Kind:
    nuclei: tuple[float, float, float]
    """Lymphocyte, tumor cell, other. All zero where nothing is a nucleus."""
    ground: tuple[float, float, float]
    """Tumor, stroma, other."""


KINDS = {
    "unsure": Kind((1, 1, 1), (1, 1, 1)),
    # Tumor, or other epithelium, and little else.
    "tumor": Kind((_NO, 1, 0.05), (1, 0.03, _NO)),
    # Tumor and stroma, with hardly a lymphocyte.
    "cold": Kind((0.04, 1, 1), (1, 1, 0.05)),
    # Single tumor cells in stroma or fat.
    "loose": Kind((_NO, 1, 0.1), (1, 0.7, 0.01)),
    # Stroma with hardly a lymphocyte.
    "fibrous": Kind((0.3, 0.01, 1), (0.01, 1, 0.02)),
    # Stroma with any number.
    "stroma": Kind((1, 0.01, 1), (0.01, 1, 0.02)),
    # Epithelium among stroma that has many lymphocytes or plasma cells.
    "mixed": Kind((2.5, 1, 1), (1, 1, 0.05)),
    # Stroma in which most cells are those.
    "inflamed": Kind((1, 0.005, 0.2), (0.005, 1, 0.005)),
    # A sheet of them.
    "lymphoid": Kind((1, _NO, 0.03), (_NO, 1, _NO)),
    # Pus and exudate.
    "neutrophils": Kind((_NO, 0.01, 1), (0.01, 0.01, 1)),
    # And calcification.
    "necrosis": Kind((_NO, _NO, 1), (_NO, _NO, 1)),
    "blood": Kind((0, 0, 0), (_NO, _NO, 1)),
    # With dust and scratches.
    "glass": Kind((0, 0, 0), (_NO, _NO, 1)),
}
CODES = {name: code for code, name in enumerate(KINDS)}
