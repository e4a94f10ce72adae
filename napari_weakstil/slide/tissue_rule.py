"""The thresholds that tell tissue from glass. A model file holds its own. Imports no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TissueRule:
    """In 8-bit gray levels, but for the shares."""

    min_texture: float = 2.0
    min_evidence: float = 60.0
    neutral_stain: float = 2.0
    max_ink_green_excess: float = 20.0
    min_brightness: float = 12.0
    min_neighbor_share: float = 0.7
    """More than half, to take back the halo that blurring puts around tissue and dust."""
    min_tile_share: float = 0.02
    """Less than this is dust."""
    overview_evidence: float = 20.0
    """This and the next three choose the tiles that are read for whole tissue."""
    overview_glass_tint: float = 5.0
    overview_glass_brightness: float = 190.0
    overview_fill_brightness: float = 2.0
    """Some converters fill what was not scanned with black."""
