"""The bed as a Shapes layer. The layer is only a view: each finished edit becomes a new bed."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from napari.layers import Shapes
from qtpy.QtCore import QTimer

from napari_weakstil.bed import editing
from napari_weakstil.bed.formats.qupath import BED_RGB, EXCLUSION_RGB
from napari_weakstil.bed.tumor_bed import TumorBed
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.layers.foreign import shape_area
from napari_weakstil.viewer.layers.placement import Pin, vector_placement
from napari_weakstil.viewer.tools import Tool


class BedLayer:
    def __init__(self, controller: Controller, slide: Slide) -> None:
        self._controller = controller
        self._shown: TumorBed | None = None
        self._rings: list[editing.Ring] = []
        self._tool: Tool | None = None
        self._line_px = 1.0
        self._is_drawing = False
        self.layer = Shapes(ndim=2, name="Tumor bed", opacity=1)
        self._pin = Pin(self.layer)
        self.lay_on(slide)
        self.layer.current_face_color = "transparent"
        self.layer.events.data.connect(self._on_event)
        self.layer.events.features.connect(self._on_event)
        self.layer.events.mode.connect(self._on_mode)

    def lay_on(self, slide: Slide) -> None:
        self._shown = None
        self._pin.place(vector_placement(slide))

    def show(self, bed: TumorBed, force: bool = False) -> None:
        if bed is self._shown and not force:
            return
        self._shown, self._rings = bed, editing.rings_of(bed)
        # After a dragged vertex the layer is right already, and keeps its selection.
        if not force and self._drawn_as([ring.handles for ring in self._rings]):
            self._show_handles()
            return
        self.clear()
        if self._rings:
            with self._unwatched():
                self.layer.add_polygons(
                    [ring.handles[:, ::-1] for ring in self._rings],
                    edge_color=[_color(ring) for ring in self._rings],
                    face_color="transparent",
                    edge_width=self._line_px,
                    # Inner shapes on top, so that a click can pick them.
                    z_index=[2 * ring.is_exclusion + ring.is_hole for ring in self._rings],
                )
        self._is_drawing = False
        self._show_handles()

    def clear(self) -> None:
        if self.layer.nshapes:
            with self._unwatched():
                self.layer.data = []

    @contextmanager
    def _unwatched(self) -> Iterator[None]:
        events = self.layer.events
        with events.data.blocker(self._on_event), events.features.blocker(self._on_event):
            yield

    def use(self, tool: Tool) -> None:
        if tool is not self._tool:
            self._tool = tool
            mode = tool if tool.edits_points else Tool.PAN
            with self.layer.events.mode.blocker(self._on_mode):
                self.layer.mode = str(mode)
            self._show_handles()

    def _show_handles(self) -> None:
        """All of them, while they can be dragged."""
        if self._tool and self._tool.edits_points:
            self.layer.selected_data = self.layer.selected_data or set(range(self.layer.nshapes))
        elif self.layer.selected_data:
            self.layer.selected_data = set()

    def _on_mode(self) -> None:
        """From napari's own layer controls."""
        mode, self._tool = self.layer.mode, None
        tool = (
            Tool(mode) if mode in list(Tool) else Tool.MOVE_POINTS if mode == "select" else Tool.PAN
        )
        QTimer.singleShot(0, lambda: self._controller.use_tool(tool))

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
        # Pasted, or added by a program.
        for added in zip(self.layer.data[kept:], self.layer.shape_type[kept:], strict=True):
            if not (area := shape_area(*added)).is_empty:
                bed = editing.with_added(bed, area)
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


def _color(ring: editing.Ring) -> str:
    return "#{:02x}{:02x}{:02x}".format(*(EXCLUSION_RGB if ring.is_exclusion else BED_RGB))
