"""What each exclusion does to a score. Only its own tiles are measured again, so time is linear."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import shapely

from napari_weakstil.bed.tumor_bed import Exclusion
from napari_weakstil.scoring.findings import Findings, LeftOut
from napari_weakstil.scoring.score import ExclusionEffect, SlideScore
from napari_weakstil.scoring.square_table import tile_map_of
from napari_weakstil.scoring.survey import Survey
from napari_weakstil.scoring.tile_map import TileMap
from napari_weakstil.scoring.verdict import why_not_assessable


@dataclass(frozen=True)
class _Part:
    area_mm2: float
    tile_map: TileMap
    findings: Findings


def exclusion_effects(
    survey: Survey, score: SlideScore, checkpoint: Callable[[], object]
) -> list[ExclusionEffect]:
    bed, grid = score.bed, score.tile_map.grid
    if not bed.exclusions:
        return []
    survey.fill(survey.select(replace(bed, exclusions=()), checkpoint), lambda *_: checkpoint())
    tree = shapely.STRtree([each.area for each in bed.exclusions])

    def measured(box: shapely.Polygon, exclusions: list[Exclusion]) -> _Part:
        selection = survey.select_in(box, bed, exclusions)
        found = survey.table.in_bed(selection, bed.corrections)
        assert found
        drawn_mm2 = grid.squares_mm2(selection.bed_share.sum(dtype=float))
        area_mm2 = found.findings.tissue_mm2 if bed.whole_tissue else drawn_mm2
        return _Part(area_mm2, tile_map_of(found, score.model.weighs_by_stroma), found.findings)

    effects = []
    for index, exclusion in enumerate(bed.exclusions):
        checkpoint()
        corners = np.nan_to_num(exclusion.area.bounds).reshape(2, 2) / grid.tile_size_px
        box = shapely.box(*(np.floor(corners + [[0], [1]]) * grid.tile_size_px).ravel())  # noqa: RUF005
        others = [bed.exclusions[i] for i in tree.query(box) if i != index]
        now, without = measured(box, [*others, exclusion]), measured(box, others)
        area_mm2 = max(without.area_mm2 - now.area_mm2, 0)
        effects.append(ExclusionEffect(exclusion.name, area_mm2, _points(score, now, without)))
    return effects


def _points(score: SlideScore, now: _Part, without: _Part) -> float | None:
    """The whole bed, with one part exchanged for the other."""
    whole, signs = score.findings, np.array([1, -1, 1])
    parts = whole, now.findings, without.findings
    left_out = LeftOut(
        whole.grid,
        np.concatenate([each.left_out.tiles for each in parts]),
        np.concatenate([sign * p.left_out.share for sign, p in zip(signs, parts, strict=True)]),
        np.concatenate([each.left_out.flaws for each in parts]),
    )
    findings = replace(
        whole,
        readable_mm2=signs @ [each.readable_mm2 for each in parts],
        left_out=left_out,
        totals=None if whole.totals is None else signs @ np.array([p.totals for p in parts]),
    )
    if score.stil_percent is None or why_not_assessable(findings):
        return None
    maps = score.tile_map, now.tile_map, without.tile_map
    weights = signs * [each.tile_weight.sum() for each in maps]
    percents = np.array([each.stil_percent() or 0 for each in maps])
    return score.stil_percent - float(weights @ percents / weights.sum())
