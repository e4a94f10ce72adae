"""Find the places in a bed that look like those a reader has corrected.

A classifier fitted to the marks alone also takes true infiltrates. So a place must first lie near
the marks, and a discriminant only trims those that lean toward the rest of the bed.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from shapely.affinity import affine_transform

from napari_weakstil.bed.correction import Correction
from napari_weakstil.bed.geometry import Area, contour_area, polygons_of, repaired
from napari_weakstil.errors import BedError
from napari_weakstil.model.embedding import COLOR_LOOKS, PATCHES_PER_TILE
from napari_weakstil.model.spec import SQUARES_PER_TILE
from napari_weakstil.scoring.corrections import in_tiles, painted_shares
from napari_weakstil.scoring.tile_map import TileMap

DEFAULT_REACH = 1.3
"""How unlike the marks a place may look. At 1, as much as two places in one tile typically do."""

_SMOOTHING_PATCHES = 0.6
_MIN_TISSUE_SHARE = 0.2
_NEIGHBORS = 3
_MAX_MARKS, _MAX_FITTED = 64, 5000
# As shares of the reach: what is surely like the marks, and what could still be.
_SURE, _POSSIBLE = 0.7, 1.15
# From the rest of the bed, at 0, to the marks, at 1.
_MIN_LEANING = 0.75

_Values = NDArray[np.float32]


def similar_regions(
    tile_map: TileMap,
    looks: NDArray[np.float16],
    corrections: Sequence[Correction],
    like: Correction,
    reach: float = DEFAULT_REACH,
) -> tuple[Area, ...]:
    """The largest first. `looks` has a row for each of the map's tiles.

    The marks are all that was painted with the claim of `like`. Nothing corrected is proposed.
    """
    grid, side = tile_map.grid, PATCHES_PER_TILE
    step = SQUARES_PER_TILE // side
    tissue = tile_map.counted.reshape(-1, side, step, side, step).mean((2, 4))
    marked, contradicted = np.zeros((2, *tissue.shape), np.float32)
    for each, near, share in painted_shares(
        in_tiles(corrections, grid), tile_map.tiles, grid, side
    ):
        if not each.is_found:
            (marked if each.says_as(like) else contradicted)[near] += share
    marked *= tissue >= _MIN_TISSUE_SHARE
    if not marked.any():
        raise BedError("The marks cover no scored tissue. Paint over some inside the bed.")

    rows, columns = np.divmod(tile_map.tiles, grid.columns)
    top, left = rows.min(), columns.min()

    def laid_out(values: NDArray[np.floating]) -> _Values:
        shape = np.ptp(rows) + 1, side, np.ptp(columns) + 1, side
        picture = np.zeros(shape + values.shape[3:], np.float32)
        picture[rows - top, :, columns - left] = values
        return picture.reshape(shape[0] * side, shape[2] * side, -1)

    weights = laid_out(tissue)
    is_tissue = weights[..., 0] >= _MIN_TISSUE_SHARE
    smoothed = _blurred(laid_out(looks) * weights)[is_tissue] / _blurred(weights)[is_tissue]
    is_mark, is_contradicted = (
        laid_out(each)[is_tissue, 0] >= min(0.5, marked.max() / 2)
        for each in (marked, contradicted)
    )
    scaled, votes = _standardized(smoothed), np.zeros_like(weights)
    votes[is_tissue, 0] = _are_similar(
        scaled, _gaps_in_tiles(scaled, is_tissue), is_mark, is_contradicted, reach
    )
    shares = _blurred(votes * weights) / np.maximum(_blurred(weights), 1e-3)
    width, height = grid.tile_size_px / side
    found = affine_transform(
        contour_area(shares[..., 0], 0.5),
        [width, 0, 0, height, left * side * width, top * side * height],
    )
    fresh = polygons_of(
        repaired(found.difference(shapely.union_all([c.area for c in corrections])))
    )
    return tuple(sorted((a for a in fresh if a.area > width * height / 4), key=lambda a: -a.area))


def _blurred(picture: _Values) -> _Values:
    blurred: _Values = ndimage.gaussian_filter(picture, _SMOOTHING_PATCHES, radius=1, axes=(0, 1))
    return blurred


def _standardized(looks: _Values) -> _Values:
    """Color has few numbers, and gets a third of the say all the same."""
    sample = _few(looks, _MAX_FITTED)
    shares = np.full(looks.shape[1], 2 / (looks.shape[1] - COLOR_LOOKS), np.float32)
    shares[-COLOR_LOOKS:] = 1 / COLOR_LOOKS
    scaled: _Values = (looks - sample.mean(0)) * (np.sqrt(shares) / (sample.std(0) + 1e-4))
    return scaled


def _gaps_in_tiles(looks: _Values, is_tissue: NDArray[np.bool_]) -> _Values:
    """Between each patch and the one before it in its tile, if those were shuffled."""
    rows, columns = np.nonzero(is_tissue)
    shuffled = np.random.default_rng(0).random(len(rows))
    order = np.lexsort((shuffled, columns // PATCHES_PER_TILE, rows // PATCHES_PER_TILE))
    gaps: _Values = looks[_few(order, _MAX_FITTED)] - looks[_few(np.roll(order, 1), _MAX_FITTED)]
    return gaps


def _are_similar(
    looks: _Values,
    gaps: _Values,
    is_mark: NDArray[np.bool_],
    is_contradicted: NDArray[np.bool_],
    reach: float,
) -> NDArray[np.bool_]:
    # What varies among the marks matters less.
    whitening = np.linalg.cholesky(np.linalg.inv(_spread([looks[is_mark]], 1)))
    whitened = looks @ whitening
    # Not the whole bed's spread, which a bed that is mostly the mimic would make too small.
    whitened /= np.sqrt(np.median(np.square(gaps @ whitening).sum(1))) or 1
    distances = _distances(whitened, whitened[is_mark])
    is_near = distances < reach * _POSSIBLE
    if is_contradicted.any():
        is_near &= distances < _distances(whitened, whitened[is_contradicted])
    is_like, rest = is_mark | (distances < reach * _SURE), looks[distances > reach]
    for _ in range(2 if len(rest) else 0):
        like, rest = _few(looks[is_like], _MAX_FITTED), _few(rest, _MAX_FITTED)
        direction = np.linalg.solve(_spread([like, rest], 0.1), like.mean(0) - rest.mean(0))
        start, end = rest.mean(0) @ direction, like.mean(0) @ direction
        is_like = is_mark | (is_near & (looks @ direction > start + _MIN_LEANING * (end - start)))
    similar: NDArray[np.bool_] = is_mark | (is_like & is_near)
    return similar


def _spread(groups: list[_Values], shrinkage: float) -> _Values:
    """Their mean covariance, drawn toward a sphere."""
    covariance = np.mean([np.cov(group.T, bias=True) for group in groups], 0)
    radius = shrinkage * covariance.diagonal().mean() + 1e-6
    spread: _Values = (covariance + radius * np.eye(len(covariance))).astype(np.float32)
    return spread


def _distances(looks: _Values, marks: _Values) -> _Values:
    """To the nearest few."""
    marks = _few(marks, _MAX_MARKS)
    squares = np.square(looks).sum(1, keepdims=True) - 2 * looks @ marks.T + np.square(marks).sum(1)
    nearest = np.sort(squares, 1)[:, :_NEIGHBORS]
    distances: _Values = np.sqrt(nearest.clip(0)).mean(1)
    return distances


def _few(rows: NDArray[Any], count: int) -> NDArray[Any]:
    return rows[:: -(-len(rows) // count)]
