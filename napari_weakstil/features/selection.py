"""Which tiles a bed needs, and how much of each square it covers."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np
import shapely
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from napari_weakstil.bed.coverage import covered_share
from napari_weakstil.bed.geometry import Area, repaired
from napari_weakstil.bed.tumor_bed import Exclusion, TumorBed
from napari_weakstil.errors import BedError
from napari_weakstil.features.grid import TileGrid, Tiles
from napari_weakstil.features.parallel import map_ahead
from napari_weakstil.model.spec import SQUARES_PER_TILE, TILE_UM, EncoderSpec
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.overview import read_scaled
from napari_weakstil.slide.tissue import OVERVIEW_MPP, possible_tissue

_OVERVIEW_PX_PER_TILE = round(TILE_UM / OVERVIEW_MPP)
_OVERVIEW_ROWS_AT_ONCE = 4
_MIN_SHARE_ON_SLIDE = 0.4


@dataclass(frozen=True)
class Selection:
    tiles: Tiles
    bed_share: NDArray[np.float32]
    """(tiles, 8, 8): the exact share of each square's area."""
    counted_share: NDArray[np.float32]
    """The same, but less in squares that an exclusion cuts if the model has a `cut_fading`."""
    area: Area
    """In tiles from the slide's corner."""

    def where(self, keep: NDArray[np.bool_]) -> "Selection":
        return Selection(
            self.tiles[keep], self.bed_share[keep], self.counted_share[keep], self.area
        )


class TileSelector:
    """Inside a drawn bed every tile is read, so no pale or small piece of tissue is lost.

    For whole tissue, an overview of the slide first rules out plain glass.
    """

    def __init__(self, slide: Slide, spec: EncoderSpec) -> None:
        self._slide, self._spec, self._grid = slide, spec, TileGrid.of(slide)
        self._near_tissue: NDArray[np.bool_] | None = None

    def select(self, bed: TumorBed, checkpoint: Callable[[], object] = lambda: None) -> Selection:
        if not bed.is_defined:
            raise BedError("There is no tumor bed. Draw or import one, or choose whole tissue.")
        area = bed.on_slide(*self._slide.size_px)
        if area.is_empty or self._misses_the_slide(bed):
            raise BedError(self._why_empty(bed))
        if bed.whole_tissue and self._near_tissue is None:
            self._near_tissue = self._find_tissue(checkpoint)
        return self._of(area, bed)

    def select_in(self, box: Area, bed: TumorBed, exclusions: Sequence[Exclusion]) -> Selection:
        """A part, maybe empty, of a bed that has been selected, with these as its exclusions."""
        region = box if bed.whole_tissue else shapely.clip_by_rect(bed.included, *box.bounds)
        part = TumorBed((repaired(region),), tuple(exclusions))
        area = part.on_slide(*self._slide.size_px)
        if area.is_empty:
            return touched_tiles(shapely.box(0, 0, 1, 1), self._grid).where(np.zeros(1, bool))
        return self._of(area, replace(part, whole_tissue=bed.whole_tissue))

    def _of(self, area: Area, bed: TumorBed) -> Selection:
        selection = touched_tiles(area, self._grid)
        if self._spec.cut_fading:
            selection = self._faded(selection, bed)
        if not bed.whole_tissue or self._near_tissue is None:
            return selection
        return selection.where(self._near_tissue[selection.tiles])

    def _faded(self, selection: Selection, bed: TumorBed) -> Selection:
        excluded = repaired(bed.excluded & shapely.box(0, 0, *self._slide.size_px))
        if excluded.is_empty:
            return selection
        under = touched_tiles(excluded, self._grid)
        _, cut, cutting = np.intersect1d(
            selection.tiles, under.tiles, assume_unique=True, return_indices=True
        )
        counted_share = selection.bed_share.copy()
        counted_share[cut] *= (1 - under.bed_share[cutting]) ** self._spec.cut_fading
        return replace(selection, counted_share=counted_share)

    def _misses_the_slide(self, bed: TumorBed) -> bool:
        """A loose box around a picture is fine; an outline that grazes it belongs elsewhere."""
        frame = shapely.box(0, 0, *self._slide.size_px)
        return (
            bed.share_on_slide(*self._slide.size_px) < _MIN_SHARE_ON_SLIDE
            and not frame.contains(bed.area.centroid)
            and not bed.included.covers(frame)
        )

    def _why_empty(self, bed: TumorBed) -> str:
        if bed.whole_tissue or bed.area.is_empty:
            return "The exclusions cover the whole bed. Remove one, or draw a larger bed."
        width, height = self._slide.size_px
        return (
            f"All or most of the bed lies outside {self._slide.path.name} ({width} × {height} px). "
            "Check that it was drawn on this slide, in full-resolution pixels."
        )

    def _find_tissue(self, checkpoint: Callable[[], object]) -> NDArray[np.bool_]:
        grid, side, rows = self._grid, _OVERVIEW_PX_PER_TILE, _OVERVIEW_ROWS_AT_ONCE

        def strip(row: int) -> Tensor:
            box = 0, row * side, grid.columns * side, rows * side
            stretch = grid.tile_height_px / grid.tile_px
            rgb = torch.from_numpy(read_scaled(self._slide, grid.tile_px / side, *box, stretch))
            planes = rgb.permute(2, 0, 1)[None].contiguous().float()
            mask = possible_tissue(planes, self._spec.tissue)[0].numpy()
            return torch.from_numpy(mask.reshape(rows, side, grid.columns, side).any((1, 3)))

        strips = []
        with closing(map_ahead(strip, range(0, grid.rows, rows))) as found:
            for each in found:
                checkpoint()
                strips.append(each)
        # Pale tissue that the overview misses lies next to tissue that it finds.
        near = functional.max_pool2d(torch.cat(strips)[None].float(), 3, stride=1, padding=1)
        return near.bool().numpy().ravel()


def touched_tiles(area: Area, grid: TileGrid) -> Selection:
    """Every tile that a non-empty area on the slide touches."""
    area = shapely.transform(area, lambda points: points / grid.tile_size_px)
    left, top, right, bottom = area.bounds
    first_column, first_row = int(left), int(top)
    rows, columns = int(np.ceil(bottom)) - first_row, int(np.ceil(right)) - first_column
    side = SQUARES_PER_TILE
    share = covered_share(area, (first_column, first_row), 1 / side, (rows * side, columns * side))
    by_tile = share.reshape(rows, side, columns, side)
    row, column = np.nonzero(by_tile.any(1).any(-1))
    shares = by_tile[row, :, column]
    tiles = (row + first_row) * grid.columns + column + first_column
    return Selection(tiles, shares, shares, area)
