"""All that is known of every tile seen so far, from which any bed is measured at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from napari_weakstil.bed.correction import Correction
from napari_weakstil.bed.geometry import Area
from napari_weakstil.features.grid import TileGrid, Tiles
from napari_weakstil.features.selection import Selection
from napari_weakstil.model.embedding import Embedding, Flaw
from napari_weakstil.model.spec import SQUARES_PER_TILE, EncoderSpec
from napari_weakstil.model.square_features import Tally, square_features
from napari_weakstil.scoring.corrections import corrected_scores, in_tiles, painted_shares
from napari_weakstil.scoring.findings import Findings, LeftOut, size_ratio
from napari_weakstil.scoring.nuclei import Marks, cut_tallies
from napari_weakstil.scoring.tile_map import Squares, TileMap

_CUT_SQUARES_AT_ONCE = 20_000

_Values = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class BedTiles:
    """The tiles with readable tissue in a bed. Arrays have one row a tile."""

    tiles: Tiles
    counted: Squares
    """The c of the score's formula."""
    values: _Values
    """(tiles, g, g, values)"""
    glass_share: _Values
    tumor_cells: Squares | None
    marks: Marks | None
    findings: Findings
    area: Area
    """The bed's, in tiles."""
    corrections: Sequence[Correction] = ()
    """In tiles. With marks, all but a reader's own score are already applied."""


class SquareTable:
    """`values_of` maps features, along the last axis, to what is to be kept of them."""

    def __init__(
        self, spec: EncoderSpec, grid: TileGrid, values_of: Callable[[_Values], _Values]
    ) -> None:
        self._spec, self._grid, self._values_of = spec, grid, values_of
        self.is_known = np.zeros(grid.rows * grid.columns, bool)
        self._has_tissue = np.zeros_like(self.is_known)
        self._stored: Embedding | None = None

    def add(self, tiles: Tiles, embedding: Embedding) -> None:
        has_tissue = np.asarray(embedding.tissue.any((1, 2)))
        kept = embedding.at(has_tissue)
        arrays = replace(kept, features=self._values_of(kept.features)).arrays.values()
        # Zero pages take no memory until a tile is written to them.
        self._stored = self._stored or Embedding(
            *(np.zeros((len(self.is_known), *each.shape[1:]), each.dtype) for each in arrays)
        )
        for stored, added in zip(self._stored.arrays.values(), arrays, strict=True):
            stored[tiles[has_tissue]] = added
        self.is_known[tiles], self._has_tissue[tiles] = True, has_tissue

    def looks(self, tiles: Tiles) -> NDArray[np.float16]:
        assert self._stored
        return self._stored.looks[tiles]

    def in_bed(
        self, whole: Selection, corrections: Sequence[Correction] = (), is_finished: bool = True
    ) -> BedTiles | None:
        """None if no tile is known. Once a run has finished, those that are not are damaged."""
        if not (stored := self._stored):
            return None
        spec, grid = self._spec, self._grid
        selection = whole.where(self._has_tissue[whole.tiles])
        tiles, values = selection.tiles, stored.features[selection.tiles]
        tissue, flaws = stored.tissue[tiles], stored.flaws[tiles]
        in_bed = tissue * selection.bed_share
        tile_weights = in_bed.sum((1, 2), float)
        other_stain = tile_weights @ stored.other_stain[tiles]
        if other_stain > spec.limits.max_other_stain_share * tile_weights.sum():
            flaws = np.full_like(flaws, Flaw.OTHER_STAIN)

        counted_share = selection.counted_share * (flaws == Flaw.NONE)
        counted, tallies = tissue * counted_share, stored.tallies[tiles] * counted_share[..., None]
        marks, corrections = None, in_tiles(corrections, grid)
        if spec.kind == "nuclei":
            marks = Marks(stored.points, tiles, whole.area, grid, corrections)
            is_cut = counted_share < 1
            for _, near, share in painted_shares(corrections, tiles, grid):
                is_cut[near] |= share > 0
            cut = np.nonzero(is_cut & (counted_share > 0))
            for start in range(0, len(cut[0]), _CUT_SQUARES_AT_ONCE):
                i, row, column = (each[start : start + _CUT_SQUARES_AT_ONCE] for each in cut)
                tallies[i, row, column] = cut_tallies(marks, tiles[i], row, column)
            in_bed[cut] = counted[cut] = tallies[cut][:, Tally.TISSUE]
            values[cut] = self._values_of(square_features(tallies[cut], spec.counting))

        damaged = whole.where(is_finished & ~self.is_known[whole.tiles])
        is_spoiled = np.asarray((in_bed * flaws).any((1, 2)))
        left_out = LeftOut(
            grid,
            np.concatenate([tiles[is_spoiled], damaged.tiles]),
            np.concatenate([in_bed[is_spoiled] * (flaws[is_spoiled] > 0), damaged.bed_share]),
            np.concatenate(
                [flaws[is_spoiled], np.full_like(damaged.bed_share, Flaw.DAMAGED, "u1")]
            ),
        )
        kept = np.asarray(counted.any((1, 2)))
        tallies = tallies if kept.all() else tallies[kept]
        readable = (in_bed * (flaws == Flaw.NONE)).sum((1, 2), float)
        findings = Findings(
            grid,
            spec.limits,
            grid.squares_mm2(readable.sum()),
            left_out,
            size_ratio(stored.size_evidence[tiles], readable, spec.inspection),
            np.einsum("nijk->nk", tallies).sum(0, float) if spec.counts_nuclei else None,
        )
        return BedTiles(
            tiles[kept],
            counted[kept],
            values[kept],
            1 - tissue.sum((1, 2))[kept] / SQUARES_PER_TILE**2,
            tallies[..., Tally.TUMOR_CELLS] if spec.counts_nuclei else None,
            marks and replace(marks, tiles=tiles[kept]),
            findings,
            whole.area,
            corrections,
        )


def tile_map_of(found: BedTiles, weight_is_stroma: bool) -> TileMap:
    """`found` holds the values of `apply_head`."""
    side = SQUARES_PER_TILE // found.values.shape[1]
    score, weight = (found.values[..., i].repeat(side, 1).repeat(side, 2) for i in (0, 1))
    tile_map = TileMap(
        found.findings.grid, found.tiles, found.counted, weight, score, found.glass_share,
        weight_is_stroma, found.tumor_cells,
    )  # fmt: skip
    return corrected_scores(tile_map, found.corrections, bool(found.marks), found.area)
