"""The heatmap over an overview of the bed, with its outline, legend and scale bar."""

import io

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from napari_weakstil.bed.formats.qupath import BED_RGB, EXCLUSION_RGB
from napari_weakstil.bed.geometry import Area, polygons_of
from napari_weakstil.scoring.heatmap import COLORMAP, LITTLE_STROMA_RGB, heatmap
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.slide.overview import read_scaled

_OVERVIEW_PX = 1000


def heatmap_png(score: SlideScore) -> bytes:
    """Axes are in mm from the slide's corner. Only the pyramid is read, never the label."""
    grid = score.tile_map.grid
    mm_per_px = np.array([1, grid.aspect]) * grid.mpp / 1000
    corners = grid.corners_px(score.tile_map.tiles)
    start = np.maximum(corners.min(0) - grid.tile_size_px // 2, 0)
    end = np.minimum(corners.max(0) + grid.tile_size_px * 3 // 2, score.slide.size_px)
    downsample = max((end - start).max() / _OVERVIEW_PX, 1)
    x, y = (start // downsample).astype(int)
    width, height = np.ceil((end - start) / downsample).astype(int)
    overview = read_scaled(score.slide, downsample, x, y, width, height)
    view_mm = tuple(np.array([x, x + width, y + height, y]) * downsample * mm_per_px.repeat(2))

    figure = Figure(
        figsize=(9, np.clip(7.4 * height / width, 3, 10) + 1), dpi=130, layout="compressed"
    )
    axes = figure.add_subplot(xlabel="mm", ylabel="mm")
    axes.imshow(overview, extent=view_mm)
    width_mm, height_mm = grid.tile_size_px * mm_per_px * (grid.columns, grid.rows)
    colors = axes.imshow(
        heatmap(score.tile_map),
        COLORMAP.with_extremes(under=LITTLE_STROMA_RGB),
        vmin=0, vmax=100, alpha=0.6, interpolation="nearest",
        extent=(0, width_mm, height_mm, 0),
    )  # fmt: skip
    if not score.bed.whole_tissue:
        _outline(axes, score.bed.included, mm_per_px, BED_RGB)
    _outline(axes, score.bed.excluded, mm_per_px, EXCLUSION_RGB)
    axes.set(xlim=view_mm[:2], ylim=view_mm[2:])
    figure.colorbar(colors, extend="min", label="Tile sTIL% (gray: too little stroma)")
    axes.set_title(
        f"{score.slide.path.name}\nsTIL {score.stil_percent:.1f}% · {score.model.card.name} · "
        "for research only",
        parse_math=False,
    )
    file = io.BytesIO()
    figure.savefig(file, format="png", pil_kwargs={"compress_level": 2})
    return file.getvalue()


def _outline(axes: Axes, area: Area, mm_per_px: np.ndarray, rgb: tuple[int, int, int]) -> None:
    for ring in shapely.get_rings(polygons_of(area)):
        axes.plot(*(shapely.get_coordinates(ring) * mm_per_px).T, color=np.array(rgb) / 255)
