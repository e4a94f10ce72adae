"""The bed as a Shapes layer. The layer is only a view: each finished edit becomes a new bed."""

import string

import numpy as np
from napari.layers import Shapes
from qtpy.QtCore import QTimer

from napari_weakstil.bed import editing
from napari_weakstil.bed.formats.qupath import BED_RGB, EXCLUSION_RGB
from napari_weakstil.bed.geometry import Area, ellipse_in, ring_area
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.layers.placement import Pin, vector_placement
from napari_weakstil.viewer.state import Role

_ROLE_RGB = {Role.ADD: BED_RGB, Role.CUT: (255, 255, 255), Role.EXCLUDE: EXCLUSION_RGB}
# A click with a drawing tool leaves a speck of a few screen pixels.
_MIN_SHAPE_IN_LINE_WIDTHS = 3


class BedLayer:
    def __init__(self, controller: Controller, slide: Slide) -> None:
        self._controller = controller
        self._shown: TumorBed | None = None
        self._rings: list[editing.Ring] = []
        self._line_px = 1.0
        self._is_drawing = False
        self.layer = Shapes(ndim=2, name="Tumor bed", opacity=1)
        self._pin = Pin(self.layer)
        self.lay_on(slide)
        self.layer.current_face_color = "transparent"
        # napari's digits switch modes and delete shapes; here they are a score typed astray.
        for digit in string.digits:
            self.layer.bind_key(digit, lambda _: None, overwrite=True)
        self.layer.events.data.connect(self._on_event)
        self.layer.events.features.connect(self._on_event)

    def lay_on(self, slide: Slide) -> None:
        self._shown = None
        self._pin.place(vector_placement(slide))

    def show(self, bed: TumorBed, force: bool = False) -> None:
        if bed is self._shown and not force:
            return
        self._shown, self._rings = bed, editing.rings_of(bed)
        # After a dragged vertex the layer is right already, and keeps its selection.
        if not force and self._drawn_as([ring.handles for ring in self._rings]):
            self.prepare_tool()
            return
        with (
            self.layer.events.data.blocker(self._on_event),
            self.layer.events.features.blocker(self._on_event),
        ):
            self.layer.data = []
            if self._rings:
                self.layer.add_polygons(
                    [ring.handles[:, ::-1] for ring in self._rings],
                    edge_color=[
                        _color(Role.EXCLUDE if r.is_exclusion else Role.ADD) for r in self._rings
                    ],
                    face_color="transparent",
                    edge_width=self._line_px,
                    # Inner shapes on top, so that a click can pick them.
                    z_index=[2 * ring.is_exclusion + ring.is_hole for ring in self._rings],
                )
        self._is_drawing = False
        self.prepare_tool()

    def drop_unfinished_shape(self) -> bool:
        if self._shown is None or self.layer.nshapes <= len(self._rings):
            return False
        self.show(self._shown, force=True)
        return True

    def prepare_tool(self) -> None:
        """Color the next shape by its role, and show all handles while they can be dragged."""
        if self.layer.mode.startswith("add_"):
            self.layer.selected_data = set()
            self.layer.current_edge_color = _color(self._controller.state.view.role)
            self.layer.current_face_color = "transparent"
            self.layer.current_edge_width = self._line_px
        elif self.layer.mode in ("direct", "vertex_insert", "vertex_remove"):
            self.layer.selected_data = self.layer.selected_data or set(range(self.layer.nshapes))

    def set_line_width(self, line_px: float) -> None:
        self._line_px = line_px
        if self.layer.nshapes and not self._is_drawing:
            self.layer.edge_width = line_px
            self.layer.refresh()
        if not self.layer.selected_data:
            self.layer.current_edge_width = line_px

    def _on_event(self, event: object) -> None:
        action = getattr(event, "action", None)
        if action in ("adding", "changing", "removing"):
            self._is_drawing = True
            return
        if action:
            self._is_drawing = False
        # napari is still inside its own handler, and must not have its shapes replaced there.
        QTimer.singleShot(0, self._read_back)

    def _drawn_as(self, handles: list[np.ndarray]) -> bool:
        drawn = self.layer.data
        return len(drawn) == len(handles) and all(
            np.array_equal(shape[:, ::-1], ring) for shape, ring in zip(drawn, handles, strict=True)
        )

    def _read_back(self) -> None:
        """napari's events are uneven, so compare the layer with what was drawn into it."""
        document = self._controller.state.document
        if self._is_drawing or not document or document.bed is not self._shown:
            return
        if self._drawn_as([ring.handles for ring in self._rings]):
            return
        drawn = [np.asarray(shape, np.float32)[:, ::-1] for shape in self.layer.data]
        kept = len(self._rings)
        bed = editing.with_handles(document.bed, self._matched(drawn[:kept]))
        for vertices, kind in zip(drawn[kept:], self.layer.shape_type[kept:], strict=True):
            area = ellipse_in(vertices) if kind == "ellipse" else ring_area(vertices)
            is_meant = area.area > (_MIN_SHAPE_IN_LINE_WIDTHS * self._line_px) ** 2
            if is_meant and kind not in ("line", "path"):
                bed = self._with_drawn(bed, area)
        self._controller.edit_bed(bed)
        if self._shown is document.bed:
            self.show(document.bed, force=True)

    def _matched(self, drawn: list[np.ndarray]) -> list[tuple[editing.Ring, np.ndarray | None]]:
        if len(drawn) == len(self._rings):
            return list(zip(self._rings, drawn, strict=True))
        remaining, pairs = list(drawn), []
        for ring in self._rings:
            is_kept = bool(remaining) and np.array_equal(remaining[0], ring.handles)
            pairs.append((ring, remaining.pop(0) if is_kept else None))
        return pairs

    def _with_drawn(self, bed: TumorBed, area: Area) -> TumorBed:
        view = self._controller.state.view
        if view.role is Role.EXCLUDE:
            return editing.with_exclusion(bed, area, view.exclusion_name)
        return (editing.with_added if view.role is Role.ADD else editing.with_cut)(bed, area)


def _color(role: Role) -> str:
    return "#{:02x}{:02x}{:02x}".format(*_ROLE_RGB[role])
