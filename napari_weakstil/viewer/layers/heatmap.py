"""The heatmap layer."""

import numpy as np
from napari.layers import Image
from napari.utils import Colormap

from napari_weakstil.features.grid import TileGrid
from napari_weakstil.scoring.heatmap import COLORMAP, LITTLE_STROMA_RGB, HeatmapKind, heatmap
from napari_weakstil.scoring.tile_map import TileMap
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.layers.placement import Pin, placement

# Thinner, gray over H&E would look pink.
_GRAY_GAIN = 1.7


class HeatmapLayer:
    def __init__(self, slide: Slide) -> None:
        self._style: tuple[bool, float, float] = True, -1, 1
        self.layer = Image(
            np.full((1, 1), np.nan, np.float32),
            name="sTIL heatmap",
            contrast_limits=(0, 100),
            interpolation2d="nearest",
        )
        # From the start, since drawing it for the first time would stall a run.
        self.layer.colorbar.visible = True
        self.layer.events.contrast_limits.connect(self._keep_scale)
        self._pin = Pin(self.layer)
        self.lay_on(slide)

    def lay_on(self, slide: Slide) -> None:
        grid = TileGrid(*slide.size_px, slide.mpp, slide.aspect)
        self._shape = np.ceil(slide.size_px / grid.square_size_px).astype(int)[::-1]
        self._shown: tuple[TileMap | None, HeatmapKind, bool] | None = None
        self.show(None, HeatmapKind.TILES, as_in_paper=False)
        self._pin.place(placement(slide, grid.square_size_px, grid.square_size_px / 2))

    def show(self, tile_map: TileMap | None, kind: HeatmapKind, as_in_paper: bool) -> None:
        if self._shown == (tile_map, kind, as_in_paper):
            return
        self._shown = tile_map, kind, as_in_paper
        rows, columns = self._shape
        self.layer.data = (
            heatmap(tile_map, kind, as_in_paper)[:rows, :columns]
            if tile_map
            else np.full((1, 1), np.nan, np.float32)
        )

    def style(self, is_visible: bool, opacity: float, share: float) -> None:
        """`share` fades it. Only on a change: napari's own controls may set these too."""
        if self._style == (is_visible, opacity, share):
            return
        strongest = min(_GRAY_GAIN * opacity, 1)
        if opacity != self._style[1] and opacity:
            self.layer.colormap = _colormap(opacity / strongest)
        self._style, self.layer.opacity = (is_visible, opacity, share), strongest * share
        if self.layer.visible != (is_visible and share > 0):
            self.layer.visible = is_visible and share > 0

    def _keep_scale(self) -> None:
        """One color means one percentage, on every slide."""
        if tuple(self.layer.contrast_limits) != (0, 100):
            self.layer.contrast_limits = (0, 100)


def _colormap(alpha: float) -> Colormap:
    colors = COLORMAP(np.linspace(0, 1, 256), alpha)
    return Colormap(colors, name=f"sTIL {alpha:.2f}", low_color=(*LITTLE_STROMA_RGB, 1))
