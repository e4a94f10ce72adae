"""Keeps the viewer's layers in step with the controller."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import napari
import numpy as np
from napari.layers import Layer, Vectors
from qtpy.QtCore import QObject, QTimer
from qtpy.QtWidgets import QWidget

from napari_weakstil.samples.sample import Sample
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.hover import words_at
from napari_weakstil.viewer.layers.bed import BedLayer
from napari_weakstil.viewer.layers.camera import Camera
from napari_weakstil.viewer.layers.curtain import Curtain
from napari_weakstil.viewer.layers.evidence import EvidenceLayer, heat_share
from napari_weakstil.viewer.layers.heatmap import HeatmapLayer
from napari_weakstil.viewer.layers.left_out import LeftOutLayer
from napari_weakstil.viewer.layers.outlines import OUTLINE_RGB, outline_sources, outline_vectors
from napari_weakstil.viewer.layers.placement import (
    CANVAS_KEY,
    SHOWN_KEY,
    Pin,
    slide_layer_data,
    vector_placement,
    world_per_px,
)
from napari_weakstil.viewer.layers.slide import SlideLayer
from napari_weakstil.viewer.state import Running, State
from napari_weakstil.viewer.tools import Pen
from napari_weakstil.viewer.wording import TOOL_HELP
from napari_weakstil.viewer.worker import Worker

_LINE_SCREEN_PX = 2.5
# From the bottom up. The user's own layers lie above them all.
_ORDER = "slide", "heatmap", "left out", "evidence", *OUTLINE_RGB, "bed"


class Canvas:
    """Call it on the window's thread."""

    def __init__(
        self, viewer: napari.Viewer, surface: QWidget, controller: Controller, owner: QObject
    ) -> None:
        self.viewer, self.controller, self._owner = viewer, controller, owner
        self.camera, self.worker = Camera(viewer, controller), Worker(controller.post)
        self.slide: SlideLayer | None = None
        self.bed: BedLayer | None = None
        self.heatmap: HeatmapLayer | None = None
        self.left_out: LeftOutLayer | None = None
        self.evidence: EvidenceLayer | None = None
        self._slide: Slide | None = None
        self._offered: Layer | None = None
        """A slide that a napari reader has added, until it has been opened."""
        self._layers: dict[str, Layer] = {}
        self._outlined: dict[str, object] = {}
        self._pins: dict[str, Pin] = {}
        self._pen: Pen | None = None
        self._has_landed = False
        self._after_zoom = _timer(owner, 120, self._fit_line_widths)
        self._after_move = _timer(owner, 0, self._show_overlays)
        self.curtain = Curtain(surface, owner)
        self._after_layer_change = _timer(owner, 0, self._follow_layer_list)
        self._connections = [
            *((event, self._on_camera) for event in self.camera.events),
            (viewer.scene.camera.events.zoom, self._on_zoom),
            (viewer.layers.events.inserted, self._on_layer_list),
            (viewer.layers.events.removed, self._on_layer_list),
            (viewer.layers.selection.events.active, self._on_layer_list),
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
        self.curtain.lift()
        self.viewer.mouse_move_callbacks.remove(self._on_hover)
        self._layers.pop("slide", None)
        self._clear()

    def _render(self) -> None:
        state = self.controller.state
        if (state.document.slide if state.document else None) is not self._slide:
            self._build(state)
            self._change_slide()
        if self.curtain.has_steps:
            return
        if self._offered is not None and not state.opening:
            self._drop_strays()
        if not state.document or not self.bed:
            return
        self.bed.show(state.document.bed)
        if state.is_bed_active and state.pen != self._pen:
            self.viewer.layers.selection.active = self.bed.layer
        self._pen = state.pen if state.is_bed_active else None
        self.bed.use(state.pen.tool)
        if state.is_bed_active:
            # napari's own line offers keys that do other things here.
            words = f"{TOOL_HELP[state.pen.tool]}. Space, the middle button and arrow keys pan."
            self.viewer.help = words
            if self.bed.layer.help != words:
                self.bed.layer.help = words
        self._land()
        self._show_overlays()
        self._label()

    def _change_slide(self) -> None:
        """What `_render` would do at once, a part at a time."""
        bed, document = self.bed, self.controller.state.document
        if not bed or not document:
            return self.curtain.lift()
        return self.curtain.lower_for(
            bed.clear,
            partial(bed.show, document.bed),
            lambda: self._show_outlines(self.controller.state),
            self._land,
            self._fit_line_widths,
            self._show_overlays,
            self._render,
        )

    def _land(self) -> None:
        if not self._has_landed and not self.controller.state.opening:
            self._has_landed = True
            self.camera.land()

    def _show_overlays(self) -> None:
        state = self.controller.state
        if not self.heatmap or not self.evidence or not self._slide:
            return self._show_outlines(state)
        view, share = state.view, heat_share(state, self.camera.magnification)
        self.heatmap.style(view.shows_heatmap, view.opacity, share)
        # A cached bed is scored in a blink, and clearing the picture for it would flicker.
        if isinstance(state.run, Running) and not state.progress and not state.is_hidden:
            if not view.shows_heatmap or share:
                self.evidence.show(None)
            return self._show_outlines(state)
        self.heatmap.show(state.tile_map, view.heatmap_kind, state.paper_method)
        self.evidence.show(state.evidence if view.shows_heatmap and not share else None)
        if self.left_out:
            self.left_out.show(state.left_out, self._slide, view.shows_heatmap and share > 0)
        return self._show_outlines(state)

    def _show_outlines(self, state: State) -> None:
        for name, source in outline_sources(state).items():
            if source is self._outlined.get(name) or not self._slide:
                continue
            self._outlined[name] = source
            vectors = outline_vectors(name, state) if source is not None else np.empty((0, 2, 2))
            if name in self._layers:
                if len(vectors):
                    self._pins[name].place(vector_placement(self._slide))
                # Hiding it would have napari build its whole scene again.
                if len(vectors) or len(self._layers[name].data):
                    self._layers[name].data = vectors
            elif len(vectors):
                color = "#{:02x}{:02x}{:02x}".format(*OUTLINE_RGB[name])
                style = {"edge_color": color, "vector_style": "line", "opacity": 1}
                self._add(
                    name, Vectors(vectors, name=name, **style, **vector_placement(self._slide))
                )
                self._pins[name] = Pin(self._layers[name])
                self._fit_line_widths()

    def _build(self, state: State) -> None:
        """Making a layer stalls the window, so those there are go on to the next slide."""
        document, pyramid = state.document, state.pyramid
        if not document or not pyramid:
            return self._clear()
        adopted = [each for each in self._slide_layers() if each.data[0] is pyramid[0]]
        is_whole = all(layer in self.viewer.layers for layer in self._layers.values())
        kept = ["slide"] if not adopted or adopted[0] is self._layers.get("slide") else []
        if document.has_pixel_size and self.heatmap and is_whole:
            kept += ["heatmap", "left out", "evidence", *OUTLINE_RGB, "bed"]
        self._clear(kept)
        slide = self._slide = document.slide
        shown = state.sample or slide
        if self.heatmap and self.evidence and self.bed:
            self.heatmap.lay_on(slide)
            self.evidence.show(None)
            self.bed.lay_on(slide)
        if self.left_out:
            self.left_out.show(None, slide, is_visible=False)
        if not self.slide or self.slide.layer not in self.viewer.layers:
            self.slide = SlideLayer(
                adopted[0] if adopted else Layer.create(*slide_layer_data(shown, pyramid))
            )
        self.slide.show(shown, pyramid)
        self._add("slide", self.slide.layer)
        if not self.bed:
            if document.has_pixel_size:
                self.heatmap = HeatmapLayer(slide)
                self.evidence = EvidenceLayer(
                    self.controller, self.camera, self._owner, self.worker
                )
                self._add("heatmap", self.heatmap.layer)
                self.left_out = LeftOutLayer()
                self._add("left out", self.left_out.layer)
                self._add("evidence", self.evidence.layer)
            self.bed = BedLayer(self.controller, slide)
            self._add("bed", self.bed.layer)
        self.viewer.canvas.overlays.scale_bar.visible = True
        self._has_landed, self._pen = False, None
        return None

    def _add(self, name: str, layer: Layer) -> None:
        layers, self._layers[name] = self.viewer.layers, layer
        if name != "slide":
            layer.locked = True
            layer.metadata[CANVAS_KEY] = lambda: self
        below = [
            self._layers[each] for each in _ORDER[: _ORDER.index(name)] if each in self._layers
        ]
        place = layers.index(below[-1]) + 1 if below else 0
        if layer not in layers:
            active = layers.selection.active
            layers.insert(place, layer)
            if active is not None and name not in ("slide", "bed"):
                layers.selection.active = active
        elif layers.index(layer) != place:
            layers.move(layers.index(layer), place)

    def _clear(self, kept: Sequence[str] = ()) -> None:
        self._slide = None
        if "slide" not in kept:
            self.slide = None
        if "bed" not in kept:
            self._outlined.clear()
            self._pins.clear()
            if self.evidence:
                self.evidence.show(None)
            self.bed = self.heatmap = self.left_out = self.evidence = None
            self.viewer.canvas.overlays.text.visible = False
        for name in reversed([name for name in self._layers if name not in kept]):
            if (layer := self._layers.pop(name)) in self.viewer.layers:
                self.viewer.layers.remove(layer)

    def _slide_layers(self) -> list[Layer]:
        return [layer for layer in self.viewer.layers if SHOWN_KEY in layer.metadata]

    def _follow_layer_list(self) -> None:
        """One slide at a time: a slide that a reader has added replaces the present one."""
        current, active = self._layers.get("slide"), self.viewer.layers.selection.active
        is_users = active is not None and not active.metadata.keys() & {CANVAS_KEY, SHOWN_KEY}
        if is_users != self.controller.state.view.is_on_users_layer:
            self.controller.look(lambda view: replace(view, is_on_users_layer=is_users))
        if added := [layer for layer in self._slide_layers() if layer is not current]:
            if added[-1] is not self._offered:
                shown, levels = added[-1].metadata[SHOWN_KEY], list(added[-1].data)
                if isinstance(shown, Sample):
                    self.controller.show_sample(shown, levels)
                else:
                    self.controller.open(shown, pyramid=levels)
                self._offered = added[-1]
                self._render()
        elif current is not None and current not in self.viewer.layers:
            self.controller.close_slide()
        elif any(layer not in self.viewer.layers for layer in self._layers.values()):
            self._build(self.controller.state)
            self._change_slide()

    def _drop_strays(self) -> None:
        self._offered = None
        for layer in self._slide_layers():
            if layer is not self._layers.get("slide"):
                self.viewer.layers.remove(layer)
        self.camera.land()

    def _on_layer_list(self) -> None:
        self._after_layer_change.start()

    def _on_camera(self) -> None:
        if self.evidence:
            self.evidence.follow_camera()

    def _on_zoom(self) -> None:
        if not self.curtain.has_steps:
            self._after_zoom.start()
            self._after_move.start()

    def _on_hover(self, _: napari.Viewer, event: Any) -> None:
        if self._slide:
            x, y = np.array(event.position[:-3:-1]) / world_per_px(self._slide) + 0.5
            self._label(words_at(self.controller.state, (x, y)))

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
            line_px = _LINE_SCREEN_PX / self.camera.screen_per_px
            self.bed.set_line_width(line_px)
            for name in OUTLINE_RGB.keys() & self._layers.keys():
                self._layers[name].edge_width = line_px


def _timer(owner: QObject, delay_ms: int, action: Any) -> QTimer:
    timer = QTimer(owner, singleShot=True, interval=delay_ms)
    timer.timeout.connect(action)
    return timer
