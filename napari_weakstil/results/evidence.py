"""Draw what a score rests on, to lay over the H&E: in the window and in the report alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import contourpy
import numpy as np
import shapely
from matplotlib.backend_bases import GraphicsContextBase
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.path import Path
from matplotlib.transforms import Affine2D
from numpy.typing import NDArray
from scipy import ndimage

from napari_weakstil.bed.formats.qupath import EXCLUSION_RGB
from napari_weakstil.bed.geometry import Area, polygons_of, repaired
from napari_weakstil.features.grid import TileGrid, Tiles
from napari_weakstil.model import points
from napari_weakstil.model.points import POINTS_PER_TILE, Ground, Nucleus
from napari_weakstil.scoring.findings import LeftOut
from napari_weakstil.scoring.heatmap import COLORMAP, LEFT_OUT_RGB, LITTLE_STROMA_RGB
from napari_weakstil.scoring.nuclei import Marks
from napari_weakstil.scoring.tile_map import TileMap

COUNTED_RGB = (0.0, 1.0, 0.35)
IN_TUMOR_RGB = (1.0, 0.95, 0.0)
TUMOR_LINE_RGB = (0.1, 0.35, 1.0)
CHOSEN_TILE_RGB = (1.0, 1.0, 1.0)

# Around a nucleus, and not over it.
_RING_UM, _MIN_RING_PX = 4.3, 3.0
_LINE_SMOOTHING_POINTS = 1.0
# The renderer holds the GIL, so the window gets a turn between so many marks.
_MARKS_AT_ONCE = 1000

_Rgb = Sequence[float]


@dataclass(frozen=True)
class Evidence:
    tile_map: TileMap
    left_out: LeftOut | None
    marks: Marks | None
    excluded: Area
    as_in_paper: bool = False
    chosen_tile: int | None = None

    def picture(
        self, box_px: Sequence[float], size: Sequence[int], has_tile_frames: bool = True
    ) -> NDArray[np.uint8]:
        """RGBA of `size` (width, height), for left, top, right, bottom in level-0 pixels."""
        grid, sheet = self.tile_map.grid, _Sheet(box_px, size)
        in_view = grid.tiles_in(box_px)
        if self.left_out:
            sheet.hatch(_left_out_path(self.left_out, in_view), LEFT_OUT_RGB)
        if not (excluded := repaired(self.excluded & shapely.box(*box_px))).is_empty:
            sheet.hatch(_path_of(excluded), [part / 255 for part in EXCLUSION_RGB])
        if has_tile_frames:
            self._frame_tiles(sheet, in_view)
        if self.marks and len(tiles := np.intersect1d(self.marks.tiles, in_view)):
            marks = replace(self.marks, tiles=tiles)
            sheet.stroke(_tumor_line(marks), TUMOR_LINE_RGB, 1.7, alpha=0.9)
            radius = max(_RING_UM / grid.mpp * sheet.zoom, _MIN_RING_PX)
            for found in marks.batches():
                in_tumor = (found.classes == Nucleus.LYMPHOCYTE) & (found.grounds == Ground.TUMOR)
                sheet.stamp(
                    Path.unit_circle(), radius, found.positions_px[found.weights > 0], COUNTED_RGB
                )
                diamond = Path.unit_regular_polygon(4)
                sheet.stamp(diamond, 1.25 * radius, found.positions_px[in_tumor], IN_TUMOR_RGB)
        if self.chosen_tile is not None:
            frame = _boxes(grid.corners_px(np.array([self.chosen_tile])), grid.tile_size_px)
            sheet.stroke(frame, (0, 0, 0), 7)
            sheet.stroke(frame, CHOSEN_TILE_RGB, 4)
        return sheet.pixels()

    def _frame_tiles(self, sheet: "_Sheet", in_view: Tiles) -> None:
        """What is left of the heatmap."""
        tile_map, grid = self.tile_map, self.tile_map.grid
        width = 1.5 if self.marks and not self.as_in_paper else 3
        inset = width / 2 / sheet.zoom
        for index in np.flatnonzero(np.isin(tile_map.tiles, in_view)):
            is_scored = self.as_in_paper or tile_map.is_telling[index]
            color = (
                COLORMAP(tile_map.tile_percent[index] / 100)[:3] if is_scored else LITTLE_STROMA_RGB
            )
            corner = grid.corners_px(tile_map.tiles[index : index + 1]) + inset
            sheet.stroke(_boxes(corner, grid.tile_size_px - 2 * inset), color, width, alpha=0.9)


class _Sheet:
    """Takes places in level-0 pixels, and widths in its own."""

    def __init__(self, box_px: Sequence[float], size: Sequence[int]) -> None:
        left, top, right, bottom = box_px
        self.zoom = size[0] / (right - left)
        self._renderer = RendererAgg(*size, dpi=72)  # type: ignore[call-arg, misc]
        self._onto = Affine2D().translate(-left, -bottom).scale(self.zoom, size[1] / (top - bottom))

    def stroke(self, path: Path, color: _Rgb, width: float, alpha: float = 1) -> None:
        self._renderer.draw_path(self._pen(color, width, alpha), path, self._onto)

    def hatch(self, path: Path, color: _Rgb) -> None:
        pen = self._pen(color, 0, 1)
        pen.set_hatch("//")
        pen.set_hatch_color((color[0], color[1], color[2]))
        self._renderer.draw_path(pen, path, self._onto)

    def stamp(self, shape: Path, radius: float, places: NDArray[np.float64], color: _Rgb) -> None:
        pen, size = self._pen(color, min(1 + radius / 14, 2.2), 1), Affine2D().scale(radius)
        for start in range(0, len(places), _MARKS_AT_ONCE):
            some = Path(places[start : start + _MARKS_AT_ONCE])
            self._renderer.draw_markers(pen, shape, size, some, self._onto)

    def pixels(self) -> NDArray[np.uint8]:
        return np.array(self._renderer.buffer_rgba())

    def _pen(self, color: _Rgb, width: float, alpha: float) -> GraphicsContextBase:
        pen = self._renderer.new_gc()
        pen.set_foreground((*color, alpha), isRGBA=True)  # type: ignore[arg-type]
        pen.set_linewidth(width)
        pen.set_snap(False)
        return pen


def _tumor_line(marks: Marks) -> Path:
    """Between tumor and the other tissue. It ends at glass."""
    grid, side = marks.grid, POINTS_PER_TILE
    rows, columns = np.divmod(marks.tiles, grid.columns)
    ground = np.zeros((np.ptp(rows) + 1, side, np.ptp(columns) + 1, side), np.int16)
    ground[rows - rows.min(), :, columns - columns.min()] = points.ground_of(marks.points_in_bed())
    flat = ground.reshape(len(ground) * side, -1)
    tumor, tissue = (
        ndimage.gaussian_filter(mask.astype(np.float32), _LINE_SMOOTHING_POINTS)
        for mask in (flat == Ground.TUMOR, flat > 0)
    )
    shares = np.ma.array(tumor / np.maximum(tissue, 1e-3), mask=tissue < 0.5)
    generator = contourpy.contour_generator(z=shares, line_type="ChunkCombinedCode")
    lines: Any = generator.lines(0.5)
    (vertices,), (codes,) = lines
    if vertices is None:
        return Path(np.empty((0, 2)))
    corner = np.array([columns.min(), rows.min()])
    return Path(((vertices + 0.5) / side + corner) * grid.tile_size_px, codes)


def _left_out_path(left_out: LeftOut, in_view: Tiles) -> Path:
    grid: TileGrid = left_out.grid
    index, rows, columns = np.nonzero(
        left_out.share * np.isin(left_out.tiles, in_view)[:, None, None]
    )
    corners = (
        grid.corners_px(left_out.tiles[index]) + np.stack([columns, rows], -1) * grid.square_size_px
    )
    return _boxes(corners, grid.square_size_px)


def _boxes(corners: NDArray[np.number], size: NDArray[np.number]) -> Path:
    around = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
    return Path.make_compound_path_from_polys(corners[:, None] + around)


def _path_of(area: Area) -> Path:
    rings = shapely.get_rings(shapely.orient_polygons(polygons_of(area)))
    return Path.make_compound_path(*(Path(shapely.get_coordinates(r), closed=True) for r in rings))
