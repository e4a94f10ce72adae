"""The heatmap layer, and the words for the value under the mouse."""

import numpy as np
from napari.layers import Image
from napari.utils import Colormap

from napari_weakstil.features.grid import TileGrid
from napari_weakstil.scoring.heatmap import COLORMAP, LITTLE_STROMA_RGB, HeatmapKind, heatmap
from napari_weakstil.scoring.tile_map import TileMap
from napari_weakstil.slide.base import Slide
from napari_weakstil.viewer.layers.placement import Pin, place_with_value, placement
from napari_weakstil.viewer.state import View


class HeatmapLayer:
    def __init__(self, slide: Slide) -> None:
        self._style = True, View.opacity
        colors = COLORMAP(np.linspace(0, 1, 256))
        self.layer = Image(
            np.full((1, 1), np.nan, np.float32),
            name="sTIL heatmap",
            colormap=Colormap(colors, name="sTIL", low_color=(*LITTLE_STROMA_RGB, 1)),
            contrast_limits=(0, 100),
            opacity=View.opacity,
            interpolation2d="nearest",
        )
        # From the start, since drawing it for the first time would stall a run.
        self.layer.colorbar.visible = True
        self.layer.events.contrast_limits.connect(self._keep_scale)
        self._pin = Pin(self.layer)
        self.lay_on(slide)

    def lay_on(self, slide: Slide) -> None:
        grid = self._grid = TileGrid(*slide.size_px, slide.mpp, slide.aspect)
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

    def style(self, is_visible: bool, opacity: float) -> None:
        """Only on a change: napari reloads the layer each time, and its own controls may set it."""
        if self._style != (is_visible, opacity):
            self._style = self.layer.visible, self.layer.opacity = is_visible, opacity

    def describe(self, world_position: tuple[float, ...]) -> str:
        if not self._shown:
            return ""
        tile_map, kind, _ = self._shown
        place = place_with_value(self.layer, world_position)
        if not tile_map or not place:
            return ""
        value = self.layer.data[place]
        index = np.searchsorted(tile_map.tiles, self._grid.tile_of_square(*place))
        words = "too little stroma" if value < 0 else f"{value:.0f}%"
        text = f"{kind}: {words}"
        if kind is HeatmapKind.TILES and tile_map.weight_is_stroma:
            stroma_share = tile_map.tile_weight[index] / tile_map.tile_tissue[index]
            text += f" · stroma {stroma_share:.0%}"
        return text + (" · edge tile" if tile_map.is_edge[index] else "")

    def _keep_scale(self) -> None:
        """One color means one percentage, on every slide."""
        if tuple(self.layer.contrast_limits) != (0, 100):
            self.layer.contrast_limits = (0, 100)
