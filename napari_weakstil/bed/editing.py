"""Edits to a bed. Whatever an edit does not touch keeps its exact geometry."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, groupby

import numpy as np
import shapely
from numpy.typing import NDArray

from napari_weakstil.bed.correction import Correction
from napari_weakstil.bed.geometry import Area, area_with_holes, polygons_of, repaired
from napari_weakstil.bed.tumor_bed import Exclusion, TumorBed

Vertices = NDArray[np.floating]

# napari triangulates a shape again at each step of a drag, so it gets no more than this.
MAX_HANDLES = 1500
_FIRST_TOLERANCE_PX = 0.25


def with_added(bed: TumorBed, area: Area) -> TumorBed:
    """Regions that the area touches merge with it."""
    touched = [region for region in bed.regions if region.intersects(area)]
    apart = [region for region in bed.regions if not region.intersects(area)]
    merged = polygons_of(shapely.union_all([*touched, area]))
    return replace(bed, regions=(*apart, *merged), whole_tissue=False)


def with_cut(bed: TumorBed, area: Area) -> TumorBed:
    if bed.whole_tissue:
        return with_exclusion(bed, area, "other")
    pieces = (polygons_of(r.difference(area)) if r.intersects(area) else [r] for r in bed.regions)
    return replace(bed, regions=tuple(piece for region in pieces for piece in region))


def with_exclusion(bed: TumorBed, area: Area, name: str) -> TumorBed:
    return replace(bed, exclusions=(*bed.exclusions, Exclusion(area, name)))


def with_painted_exclusion(bed: TumorBed, area: Area, name: str) -> TumorBed:
    """A stroke joins the exclusions of its name that it touches."""
    joins = [each.name == name and each.area.intersects(area) for each in bed.exclusions]
    joined = shapely.union_all([area, *(each.area for each in compress(bed.exclusions, joins))])
    apart = (each for each, is_joined in zip(bed.exclusions, joins, strict=True) if not is_joined)
    return replace(bed, exclusions=(*apart, Exclusion(repaired(joined), name)))


def with_correction(bed: TumorBed, correction: Correction) -> TumorBed:
    return replace(bed, corrections=(*bed.corrections, correction))


def erased[Marked: (Exclusion, Correction)](
    marks: tuple[Marked, ...], area: Area
) -> tuple[Marked, ...]:
    """Exclusions or corrections, less an area."""
    left = (
        replace(each, area=repaired(each.area.difference(area)))
        if each.area.intersects(area)
        else each
        for each in marks
    )
    return tuple(each for each in left if not each.area.is_empty)


def without_exclusion(bed: TumorBed, index: int) -> TumorBed:
    return replace(bed, exclusions=bed.exclusions[:index] + bed.exclusions[index + 1 :])


@dataclass(frozen=True, eq=False)
class Ring:
    """One closed line of a bed, shown through a subset of its vertices: the handles."""

    is_exclusion: bool
    owner: int
    """The index of its region or exclusion."""
    part: int
    is_hole: bool
    vertices: Vertices
    handle_indices: NDArray[np.intp]

    @cached_property
    def handles(self) -> NDArray[np.float32]:
        """In napari's precision, so that a handle that was not moved compares equal."""
        return self.vertices[self.handle_indices].astype(np.float32)

    def vertices_for(self, handles: Vertices) -> Vertices:
        """Between two neighboring handles that stayed in place, all exact vertices return."""
        position = {point.tobytes(): index for index, point in enumerate(self.handles)}
        found = [position.get(point.tobytes()) for point in np.asarray(handles, np.float32)]
        if len(found) == len(self.handles):
            # A line may pass one point twice; staying at its own place settles which is meant.
            stayed = (np.asarray(handles, np.float32) == self.handles).all(1)
            found = [own if stayed[own] else other for own, other in enumerate(found)]
        stops = [*self.handle_indices[1:], len(self.vertices)]
        spans = []
        for point, index, following in zip(handles, found, [*found[1:], found[0]], strict=True):
            if index is None:
                spans.append(point[None])
            else:
                start = self.handle_indices[index]
                is_intact = following == (index + 1) % len(self.handles)
                spans.append(self.vertices[start : stops[index] if is_intact else start + 1])
        return np.concatenate(spans)


def rings_of(bed: TumorBed) -> list[Ring]:
    """Outer rings come before their holes. Regions are left out while whole tissue is scored."""
    owners = [(False, i, area) for i, area in enumerate(bed.regions) if not bed.whole_tissue]
    owners += [(True, i, each.area) for i, each in enumerate(bed.exclusions)]
    lines = [
        (is_exclusion, owner, part, index > 0, shapely.get_coordinates(ring)[:-1])
        for is_exclusion, owner, area in owners
        for part, polygon in enumerate(polygons_of(area))
        for index, ring in enumerate(shapely.get_rings(polygon))
    ]
    total = sum(len(line[-1]) for line in lines)
    return [Ring(*line, _handle_indices(line[-1], MAX_HANDLES / total)) for line in lines]


def with_handles(bed: TumorBed, edited: Sequence[tuple[Ring, Vertices | None]]) -> TumorBed:
    """Apply new handles to each of `rings_of(bed)`; None deletes a ring."""
    regions, exclusions = dict(enumerate(bed.regions)), dict(enumerate(bed.exclusions))
    for (is_exclusion, owner), group in groupby(edited, lambda e: (e[0].is_exclusion, e[0].owner)):
        rings = list(group)
        if all(new is not None and np.array_equal(ring.handles, new) for ring, new in rings):
            continue
        parts = [_part_area(list(part)) for _, part in groupby(rings, lambda e: e[0].part)]
        area = parts[0] if len(parts) == 1 else repaired(shapely.union_all(parts))
        if is_exclusion:
            exclusions[owner] = replace(exclusions[owner], area=area)
        else:
            regions[owner] = area
    return replace(
        bed,
        regions=tuple(area for area in regions.values() if not area.is_empty),
        exclusions=tuple(each for each in exclusions.values() if not each.area.is_empty),
    )


def _part_area(rings: list[tuple[Ring, Vertices | None]]) -> Area:
    outer, *holes = (
        np.empty((0, 2)) if new is None else ring.vertices_for(new) for ring, new in rings
    )
    return area_with_holes(outer, holes)


def _handle_indices(vertices: Vertices, share: float) -> NDArray[np.intp]:
    indices = np.arange(len(vertices))
    budget = max(len(vertices) * share, 16)
    tolerance_px = _FIRST_TOLERANCE_PX
    while len(indices) > budget:
        # Simplifying keeps a vertex's z, which carries its index through.
        line = shapely.linestrings(np.column_stack([vertices[indices], indices]))
        simpler = shapely.simplify(line, tolerance_px, preserve_topology=False)
        kept = shapely.get_coordinates(simpler, include_z=True)[:, 2].astype(np.intp)
        indices = kept if len(kept) > 3 else indices[:: -(-len(indices) // int(budget))]
        tolerance_px *= 2
    return indices
