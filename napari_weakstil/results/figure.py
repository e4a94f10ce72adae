"""The heatmap over an overview of the bed, with its outline, legend and scale bar."""

import io
from collections.abc import Sequence
from functools import partial

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from napari_weakstil.bed.formats.qupath import BED_RGB, CORRECTION_RGB, EXCLUSION_RGB
from napari_weakstil.bed.geometry import Area, polygons_of
from napari_weakstil.scoring.heatmap import COLORMAP, LEFT_OUT_RGB, LITTLE_STROMA_RGB, heatmap
from napari_weakstil.scoring.score import SlideScore
from napari_weakstil.scoring.verdict import left_out_words
from napari_weakstil.slide.overview import read_scaled

_OVERVIEW_PX = 1000


def heatmap_png(score: SlideScore, numbered_tiles: Sequence[int] = ()) -> bytes:
    """Axes are in mm from the slide's corner. Only the pyramid is read, never the label."""
    grid = score.tile_map.grid
    mm_per_px = np.array([1, grid.aspect]) * grid.mpp / 1000
    left_out = score.findings.left_out
    corners = grid.corners_px(np.concatenate([score.tile_map.tiles, left_out.tiles]))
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
    overlay = partial(axes.imshow, interpolation="nearest", extent=(0, width_mm, height_mm, 0))
    scale = COLORMAP.with_extremes(under=LITTLE_STROMA_RGB)
    percents = heatmap(score.tile_map)
    # Thinner, gray over H&E would look pink.
    overlay(percents, scale, vmin=0, vmax=100, alpha=np.where(percents < 0, 0.92, 0.6))
    colors = ScalarMappable(Normalize(0, 100), scale)
    if left_out:
        overlay(left_out.picture(), ListedColormap([LEFT_OUT_RGB]), alpha=0.6)
        words = f"Left out: {left_out_words(score.findings)}"
        axes.legend([Patch(color=LEFT_OUT_RGB, alpha=0.6)], [words], loc="lower right", fontsize=8)
    if not score.bed.whole_tissue:
        _outline(axes, score.bed.included, mm_per_px, BED_RGB)
    _outline(axes, score.bed.excluded, mm_per_px, EXCLUSION_RGB)
    for each in score.bed.corrections:
        _outline(axes, each.area, mm_per_px, CORRECTION_RGB)
    for number, box in enumerate(grid.boxes(np.array(numbered_tiles, np.intp)), 1):
        _outline(axes, box, mm_per_px, (255, 255, 255))
        label = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "linewidth": 0.6}
        x_mm, y_mm = box.bounds[:2] * mm_per_px
        axes.text(x_mm, y_mm, str(number), bbox=label, ha="center", va="center", size=12)
    axes.set(xlim=view_mm[:2], ylim=view_mm[2:])
    figure.colorbar(
        colors, ax=axes, extend="min", label="Tile sTIL% (gray: too little stroma or tissue)"
    )
    headline = "Not assessable" if score.reason else f"sTIL {score.stil_percent:.1f}%"
    headline += ", corrected by the reader" * bool(score.uncorrected)
    axes.set_title(
        f"{score.slide.path.name}\n{headline} · {score.model.card.name} · for research only",
        parse_math=False,
    )
    file = io.BytesIO()
    figure.savefig(file, format="png", pil_kwargs={"compress_level": 2})
    return file.getvalue()


def _outline(axes: Axes, area: Area, mm_per_px: np.ndarray, rgb: tuple[int, int, int]) -> None:
    for ring in shapely.get_rings(polygons_of(area)):
        axes.plot(*(shapely.get_coordinates(ring) * mm_per_px).T, color=np.array(rgb) / 255)
