"""Keeps the viewer's layers in step with the controller."""

from collections.abc import Sequence
from typing import Any

import napari
import numpy as np
import shapely
from napari.layers import Layer, Vectors
from qtpy.QtCore import QObject, QTimer

from napari_weakstil.bed.geometry import Area, polygons_of
from napari_weakstil.samples.sample import Sample
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.layers.bed import BedLayer
from napari_weakstil.viewer.layers.heatmap import HeatmapLayer
from napari_weakstil.viewer.layers.left_out import LeftOutLayer
from napari_weakstil.viewer.layers.placement import (
    SHOWN_KEY,
    Pin,
    slide_layer_data,
    vector_placement,
    world_per_px,
)
from napari_weakstil.viewer.state import Role, Running, State

CANVAS_KEY = "weakstil_canvas"

_LINE_SCREEN_PX = 2.5
_OUTLINE_COLORS = {"Edge tiles": "#ff2d95", "Suggested bed": "#ffe100"}


class Canvas:
    """Call it on the window's thread."""

    def __init__(self, viewer: napari.Viewer, controller: Controller, owner: QObject) -> None:
        self.viewer, self.controller = viewer, controller
        self.bed: BedLayer | None = None
        self.heatmap: HeatmapLayer | None = None
        self.left_out: LeftOutLayer | None = None
        self._tool: tuple[str, Role] | None = None
        self._offered: Layer | None = None
        """A slide that a napari reader has added, until it has been opened."""
        self._slide: Slide | None = None
        self._layers: dict[str, Layer] = {}
        self._outlined: dict[str, object] = {}
        self._has_landed = False
        self._after_zoom = _timer(owner, 120, self._fit_line_widths)
        self._after_layer_change = _timer(owner, 0, self._follow_layer_list)
        self._connections = [
            (viewer.scene.camera.events.zoom, self._on_zoom),
            (viewer.layers.events.inserted, self._on_layer_list),
            (viewer.layers.events.removed, self._on_layer_list),
            (controller.changed, self._render),
        ]
        for signal, slot in self._connections:
            signal.connect(slot)
        viewer.mouse_move_callbacks.append(self._on_hover)
        self._follow_layer_list()

    def close(self) -> None:
        """Leave the slide, but nothing that could pass for a live score or a bed being saved."""
        for signal, slot in self._connections:
            signal.disconnect(slot)
        self.viewer.mouse_move_callbacks.remove(self._on_hover)
        self._layers.pop("slide", None)
        self._clear()

    def undo(self) -> None:
        if not (self.bed and self.bed.drop_unfinished_shape()):
            self.controller.undo()

    def fly_to(self, bounds_px: Sequence[float], margin: float = 0.1) -> None:
        if self._slide:
            left, top, right, bottom = np.tile(world_per_px(self._slide), 2) * bounds_px
            height, width = self.viewer.canvas.size
            camera = self.viewer.scene.camera
            camera.center = (0, (top + bottom) / 2, (left + right) / 2)
            camera.zoom = (1 - margin) * min(width / (right - left), height / (bottom - top))

    def land(self) -> None:
        """Show the bed, or the whole slide if there is none."""
        if document := self.controller.state.document:
            size_px = document.slide.size_px
            area = document.bed.on_slide(*size_px)
            self.fly_to((0, 0, *size_px) if area.is_empty else area.bounds)

    def _render(self) -> None:
        state = self.controller.state
        if (state.document.slide if state.document else None) is not self._slide:
            self._build(state)
        if self._offered is not None and not state.opening:
            self._drop_strays()
        if not state.document or not self.bed:
            return
        view = state.view
        self.bed.show(state.document.bed)
        tool = "pan_zoom" if state.document.why_bed_is_locked else view.tool
        if self._tool != (tool, view.role):
            self._tool = tool, view.role
            self.viewer.layers.selection.active = self.bed.layer
            self.bed.layer.mode = tool
            self.bed.prepare_tool()
        if not self._has_landed and not state.opening:
            self._has_landed = True
            self.land()
        # A cached bed is scored in a blink, and clearing the heatmap for it would flicker.
        is_starting = isinstance(state.run, Running) and not state.progress and not state.is_hidden
        if self.heatmap:
            self.heatmap.style(view.shows_heatmap, view.opacity)
            if not is_starting:
                self.heatmap.show(state.tile_map, view.heatmap_kind, state.paper_method)
                self._show_left_out(state)
        tile_map = state.tile_map if view.shows_edge_tiles else None
        if not is_starting and self._outlined.get("Edge tiles") is not tile_map:
            boxes = tile_map.grid.boxes(tile_map.tiles[tile_map.is_edge]) if tile_map else []
            self._outline("Edge tiles", tile_map, boxes)
        if self._outlined.get("Suggested bed", ()) is not state.shown_suggestion:
            self._outline("Suggested bed", state.shown_suggestion, state.shown_suggestion)
        self._label()

    def _show_left_out(self, state: State) -> None:
        """Its layer is made only once there is something to show, as most beds have nothing."""
        if not self.left_out and self.bed and self._slide and state.left_out:
            self.left_out = LeftOutLayer()
            self._add("left out", self.left_out.layer)
            layers = self.viewer.layers
            layers.move(layers.index(self.left_out.layer), layers.index(self.bed.layer))
            layers.selection.active = self.bed.layer
        if self.left_out and self._slide:
            self.left_out.show(state.left_out, self._slide, state.view.shows_heatmap)

    def _build(self, state: State) -> None:
        """Making a layer stalls the window, so the heatmap and the bed go on to the next slide."""
        document = state.document
        is_whole = all(layer in self.viewer.layers for layer in self._layers.values())
        can_reuse = document and document.has_pixel_size and self.heatmap and is_whole
        self._clear(kept=("heatmap", "left out", "bed") if can_reuse else ())
        if not document or not state.pyramid:
            return
        slide = self._slide = document.slide
        if self.heatmap and self.bed:
            self.heatmap.lay_on(slide)
            self.bed.lay_on(slide)
        adopted = [each for each in self._slide_layers() if _levels(each)[0] is state.pyramid[0]]
        data = slide_layer_data(state.sample or slide, state.pyramid)
        layer = adopted[0] if adopted else Layer.create(*data)
        # A saved pixel size may have come to light since a reader made the layer.
        Pin(layer).place(data[1])
        self._add("slide", layer)
        if self.heatmap:
            layers = self.viewer.layers
            layers.move(layers.index(layer), layers.index(self.heatmap.layer))
        else:
            if document.has_pixel_size:
                self.heatmap = HeatmapLayer(slide)
                self._add("heatmap", self.heatmap.layer)
            self.bed = BedLayer(self.controller, slide)
            self._add("bed", self.bed.layer)
            self.bed.layer.events.mode.connect(self._on_tool)
        self.viewer.canvas.overlays.scale_bar.visible = True
        self._has_landed, self._tool = False, None
        self._fit_line_widths()

    def _add(self, name: str, layer: Layer) -> None:
        self._layers[name] = layer
        if name != "slide":
            layer.locked = True
            layer.metadata[CANVAS_KEY] = lambda: self
        if layer not in self.viewer.layers:
            self.viewer.add_layer(layer)

    def _remove(self, name: str) -> None:
        layer = self._layers.pop(name, None)
        if layer is not None and layer in self.viewer.layers:
            self.viewer.layers.remove(layer)

    def _clear(self, kept: Sequence[str] = ()) -> None:
        self._slide = None
        self._outlined.clear()
        if not kept:
            self.bed = self.heatmap = self.left_out = None
            self.viewer.canvas.overlays.text.visible = False
        for name in reversed([name for name in self._layers if name not in kept]):
            self._remove(name)

    def _outline(self, name: str, source: object, areas: Sequence[Area]) -> None:
        self._outlined[name] = source
        rings = shapely.get_rings([part for area in areas for part in polygons_of(area)] or None)
        points, ring_of = shapely.get_coordinates(rings, return_index=True)
        vectors = np.stack([points[:-1], np.diff(points, axis=0)], 1)[
            ring_of[1:] == ring_of[:-1], :, ::-1
        ]
        if not len(vectors):
            self._remove(name)
        elif name in self._layers:
            self._layers[name].data = vectors
        elif self._slide and self.bed:
            style = {"edge_color": _OUTLINE_COLORS[name], "vector_style": "line", "opacity": 1}
            self._add(name, Vectors(vectors, name=name, **style, **vector_placement(self._slide)))
            Pin(self._layers[name])
            self.viewer.layers.selection.active = self.bed.layer
            self._fit_line_widths()

    def _slide_layers(self) -> list[Layer]:
        return [layer for layer in self.viewer.layers if SHOWN_KEY in layer.metadata]

    def _follow_layer_list(self) -> None:
        """One slide at a time: a slide that a reader has added replaces the present one."""
        current = self._layers.get("slide")
        added = [layer for layer in self._slide_layers() if layer is not current]
        if added and added[-1] is not self._offered:
            shown, levels = added[-1].metadata[SHOWN_KEY], _levels(added[-1])
            if isinstance(shown, Sample):
                self.controller.show_sample(shown, levels)
            else:
                self.controller.open(shown, pyramid=levels)
            self._offered = added[-1]
            self._render()
        elif added:
            return
        elif current is not None and current not in self.viewer.layers:
            self.controller.close_slide()
        elif any(layer not in self.viewer.layers for layer in self._layers.values()):
            self._build(self.controller.state)
            self._render()

    def _drop_strays(self) -> None:
        self._offered = None
        for layer in self._slide_layers():
            if layer is not self._layers.get("slide"):
                self.viewer.layers.remove(layer)
        self.land()

    def _on_layer_list(self) -> None:
        self._after_layer_change.start()

    def _on_zoom(self) -> None:
        self._after_zoom.start()

    def _on_tool(self) -> None:
        if self.bed and self._tool and self.bed.layer.mode != self._tool[0]:
            self._tool = None
            self.controller.use_tool(self.bed.layer.mode)

    def _on_hover(self, _: napari.Viewer, event: Any) -> None:
        found = (each.describe(event.position) for each in (self.left_out, self.heatmap) if each)
        self._label(next(filter(None, found), ""))

    def _label(self, value: str = "") -> None:
        """The value under the mouse, or else what the colors stand for."""
        view = self.controller.state.view
        is_shown = view.shows_heatmap and self.heatmap is not None
        text, overlay = value or str(view.heatmap_kind), self.viewer.canvas.overlays.text
        if (overlay.text, overlay.visible) != (text, is_shown):
            overlay.text, overlay.visible, overlay.position = text, is_shown, "top_left"

    def _fit_line_widths(self) -> None:
        """napari's lines have a width on the slide; a reader wants one on the screen."""
        if self._slide and self.bed:
            line_px = _LINE_SCREEN_PX / self.viewer.scene.camera.zoom / world_per_px(self._slide)[0]
            self.bed.set_line_width(line_px)
            for name in _OUTLINE_COLORS.keys() & self._layers.keys():
                self._layers[name].edge_width = line_px


def _levels(layer: Layer) -> list[Any]:
    return list(layer.data) if layer.multiscale else [layer.data]


def _timer(owner: QObject, delay_ms: int, action: Any) -> QTimer:
    timer = QTimer(owner, singleShot=True, interval=delay_ms)
    timer.timeout.connect(action)
    return timer
