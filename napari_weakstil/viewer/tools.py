"""The mouse's tools, and what a finished stroke does to the bed. Free of Qt and napari."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import shapely

from napari_weakstil.bed import editing
from napari_weakstil.bed.correction import Claim, Correction
from napari_weakstil.bed.geometry import Area, ellipse_in, rectangle_corners, repaired, ring_area
from napari_weakstil.bed.tumor_bed import TumorBed

Place = tuple[float, float]
"""x and y, in level-0 pixels."""


class Tool(StrEnum):
    """Those that napari's Shapes layer has too are named as its modes."""

    LASSO = "add_polygon_lasso"
    POLYGON = "add_polygon"
    RECTANGLE = "add_rectangle"
    ELLIPSE = "add_ellipse"
    BRUSH = "brush"
    ERASER = "eraser"
    PAN = "pan_zoom"
    MOVE_POINTS = "direct"
    INSERT_POINT = "vertex_insert"
    REMOVE_POINT = "vertex_remove"
    RULER = "ruler"

    @property
    def edits_points(self) -> bool:
        """napari does that. The others are this plugin's own."""
        return self in (Tool.MOVE_POINTS, Tool.INSERT_POINT, Tool.REMOVE_POINT)

    @property
    def draws(self) -> bool:
        return not self.edits_points and self not in (Tool.PAN, Tool.RULER)

    @property
    def paints(self) -> bool:
        return self in (Tool.BRUSH, Tool.ERASER)


class Role(StrEnum):
    """What a newly drawn shape does."""

    ADD = "Add"
    CUT = "Cut"
    EXCLUDE = "Exclude"
    CORRECT = "Correct"


@dataclass(frozen=True)
class Pen:
    tool: Tool = Tool.PAN
    role: Role = Role.ADD
    exclusion_name: str = "DCIS"
    claim: Claim = Claim.NOT_LYMPHOCYTES
    own_percent: float = 10
    radius_screen_px: float = 18
    """On the screen, so that zooming in gives a finer brush."""

    def correction(self, area: Area) -> Correction:
        percent = self.own_percent if self.claim is Claim.OWN_SCORE else None
        return Correction(area, self.claim, percent)

    def applied(self, bed: TumorBed, area: Area) -> TumorBed:
        if self.role is Role.CORRECT:
            if self.tool is Tool.ERASER:
                return replace(bed, corrections=editing.erased(bed.corrections, area))
            return editing.with_correction(bed, self.correction(area))
        if self.role is Role.EXCLUDE:
            if self.tool is Tool.ERASER:
                return replace(bed, exclusions=editing.erased(bed.exclusions, area))
            add = (
                editing.with_painted_exclusion
                if self.tool is Tool.BRUSH
                else editing.with_exclusion
            )
            return add(bed, area, self.exclusion_name)
        is_cut = self.role is Role.CUT or self.tool is Tool.ERASER
        return (editing.with_cut if is_cut else editing.with_added)(bed, area)


@dataclass(frozen=True)
class Sketch:
    """A shape that is being drawn."""

    tool: Tool
    places: tuple[Place, ...]
    radius_px: float
    aspect: float = 1
    """Of the slide's pixels."""

    def extended(self, place: Place) -> "Sketch":
        is_dragged_out = self.tool in (Tool.RECTANGLE, Tool.ELLIPSE, Tool.RULER)
        return replace(self, places=(*(self.places[:1] if is_dragged_out else self.places), place))

    @property
    def area(self) -> Area:
        first, last = self.places[0], self.places[-1]
        if self.tool.paints:
            square = np.array([1, self.aspect])
            line = shapely.LineString(np.array([first, *self.places]) * square)
            stroke = line.buffer(self.radius_px, quad_segs=6).simplify(self.radius_px / 50)
            return repaired(shapely.transform(stroke, lambda points: points / square))
        if self.tool is Tool.ELLIPSE:
            return ellipse_in(rectangle_corners(first, last))
        return ring_area(
            rectangle_corners(first, last) if self.tool is Tool.RECTANGLE else self.places
        )
