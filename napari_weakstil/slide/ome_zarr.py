"""OME-Zarr in a local folder, in versions 0.1 to 0.5, also as bioformats2raw nests it."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore

from napari_weakstil.slide.arrays import ArraySlide
from napari_weakstil.slide.fingerprint import chunk_files, folder_fingerprint, sampled_chunks_digest
from napari_weakstil.slide.pixel_size import ome_length_um

_RGB_OF_COLOR = {"FF0000": "red", "00FF00": "green", "0000FF": "blue"}


class OmeZarrSlide(ArraySlide):
    def __init__(self, folder: Path, metadata_file: Path) -> None:
        super().__init__(folder, metadata_file)
        root = zarr.open_group(LocalStore(folder, read_only=True), mode="r")
        groups = [root] if "multiscales" in _ome(root) else [g for _, g in sorted(root.groups())]
        images = [group for group in groups if "multiscales" in _ome(group)]
        if not images:
            raise ValueError("it has no OME multiscales")
        sizes = [_arrays(each)[0].size for each in images]
        image = images[sizes.index(max(sizes))]
        self._count_scans(sizes)
        arrays, described = _arrays(image), _ome(image)["multiscales"][0]
        axes = [
            axis if isinstance(axis, dict) else {"name": axis}
            for axis in described.get("axes", "tczyx")
        ]
        letters = "".join("C" if a.get("type") == "channel" else a["name"][0].upper() for a in axes)
        channels = _ome(image).get("omero", {}).get("channels", [])
        names = [
            _RGB_OF_COLOR.get(c.get("color", "").upper(), c.get("label", "")) for c in channels
        ]
        scales = [_scale(len(axes), each, described) for each in described["datasets"]]
        spacings, scale = [each[letters.index("X")] for each in scales], scales[0]
        self._use([_white_where_unwritten(array) for array in arrays], spacings, letters, names)
        self._finest = arrays[0]
        x, y = (ome_length_um(scale[i], axes[i].get("unit")) for i in map(letters.index, "XY"))
        self._state_pixel_size(x, y)

    @property
    def remarks(self) -> list[str]:
        absent = f"{self._absent_chunks:,} chunks are absent and count as glass. Is the copy whole?"
        return super().remarks + [absent] * (self._absent_chunks > 0)

    @cached_property
    def _absent_chunks(self) -> int:
        return self._finest.nchunks - self._finest.nchunks_initialized

    def _fingerprint(self) -> str:
        return folder_fingerprint(self.path / self._finest.path)

    def _version_1_fingerprint(self) -> str:
        return sampled_chunks_digest(chunk_files(self.path / self._finest.path))


def _ome(group: zarr.Group) -> Any:
    return group.attrs.get("ome", group.attrs)


def _scale(axes: int, *holders: Any) -> Any:
    scale = np.ones(axes)
    for step in (s for holder in holders for s in holder.get("coordinateTransformations", [])):
        scale *= step.get("scale", 1)
    return scale


def _arrays(image: zarr.Group) -> list[Any]:
    return [image[each["path"]] for each in _ome(image)["multiscales"][0]["datasets"]]


def _white_where_unwritten(array: Any) -> Any:
    """Writers leave the fill value at 0, and an unscanned chunk would be black."""
    if array.dtype != np.uint8:
        return array
    metadata = replace(array.metadata, fill_value=255)
    return zarr.Array(zarr.AsyncArray(metadata, array.store_path))
