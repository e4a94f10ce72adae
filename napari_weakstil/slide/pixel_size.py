"""The size of a level-0 pixel: stated by the file or given by the user, never guessed."""

from dataclasses import dataclass
from typing import Literal

from napari_weakstil.errors import PixelSizeError

MIN_MPP, MAX_MPP = 0.08, 8.0

_SQUARE_TOLERANCE = 0.02
_MAX_ASPECT = 4.0
_UM_PER_UNIT = {
    "nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6,
    "nanometer": 1e-3, "micrometer": 1.0, "millimeter": 1e3, "centimeter": 1e4, "meter": 1e6,
}  # fmt: skip
# Scanners keep magnification times pixel size near 10 µm, give or take a factor of two.
_MIN_SENSOR_UM, _MAX_SENSOR_UM = 3.0, 25.0


@dataclass(frozen=True)
class PixelSize:
    mpp: float
    source: Literal["file", "user"]


@dataclass(frozen=True)
class UnknownPixelSize:
    reason: str


def given_pixel_size(mpp: float) -> PixelSize:
    if not MIN_MPP <= mpp <= MAX_MPP:
        raise PixelSizeError(
            f"{mpp:g} µm/px is not a plausible pixel size. Give one from {MIN_MPP:g} to "
            f"{MAX_MPP:g}; a 40× scan has about 0.25 and a 20× scan about 0.5."
        )
    return PixelSize(mpp, "user")


def stated_pixel_size(
    mpp_x: float | None, mpp_y: float | None, magnification: float | None = None
) -> PixelSize | UnknownPixelSize:
    """Judge what a file says. Many writers leave a placeholder, such as 72 dpi."""
    if not mpp_x or not mpp_y:
        return UnknownPixelSize("states no pixel size")
    if not MIN_MPP <= mpp_x <= MAX_MPP:
        return UnknownPixelSize(f"states an implausible pixel size of {mpp_x:g} µm/px")
    if not 1 / _MAX_ASPECT <= mpp_y / mpp_x <= _MAX_ASPECT:
        return UnknownPixelSize(f"states implausible pixels of {mpp_x:g} × {mpp_y:g} µm")
    if magnification and not _MIN_SENSOR_UM <= mpp_x * magnification <= _MAX_SENSOR_UM:
        return UnknownPixelSize(f"states {mpp_x:g} µm/px, which does not fit {magnification:g}×")
    return PixelSize(mpp_x if stated_aspect(mpp_x, mpp_y) != 1 else (mpp_x + mpp_y) / 2, "file")


def stated_aspect(mpp_x: float, mpp_y: float) -> float:
    """Scanners measure both sides, and never find them quite equal."""
    return 1.0 if abs(mpp_y / mpp_x - 1) <= _SQUARE_TOLERANCE else mpp_y / mpp_x


def ome_length_um(length: float, unit: str | None) -> float | None:
    """Writers of OME formats put exactly 1 where they know nothing."""
    return float(length) * _UM_PER_UNIT[unit] if unit in _UM_PER_UNIT and length != 1 else None
