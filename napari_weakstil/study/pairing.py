"""Find the slides in a folder and pair them with outlines by name."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import tifffile
from natsort import natsorted, ns

from napari_weakstil.bed.files import MASK_SUFFIXES, VECTOR_SUFFIXES
from napari_weakstil.errors import SlideError
from napari_weakstil.slide.dicom import dicom_files, largest_of_each_series
from napari_weakstil.slide.opening import SLIDE_SUFFIXES, is_slide_folder

_CORRECTED = ".corrected"
_OUTLINE_TAG = re.compile(r"[-_ .](mask|bed|annotations?|outline)$")
_OUTLINE_FOLDERS = ("beds", "outlines", "annotations", "masks", "rois")


@dataclass(frozen=True)
class Match:
    """An outline that is named like a slide."""

    outline: Path
    rivals: tuple[Path, ...] = ()
    """Other slides that it is named like."""


def is_folder(path: Path) -> bool:
    """Of slides, and not itself a slide."""
    return path.is_dir() and not is_slide_folder(path)


def is_corrected(outline: Path) -> bool:
    return _plain(outline.stem).endswith(_CORRECTED)


def corrected_name(slide: Path, has_namesake: bool) -> str:
    """For an export that pairs with this slide alone, and comes before its other outlines."""
    return f"{slide.name if has_namesake else _stem(slide)}{_CORRECTED}.geojson"


def list_slides(folder: Path) -> list[Path]:
    if not (slides := slides_in(folder)):
        raise SlideError(
            f"{folder} holds no slides. Choose the folder that the slide files are in."
        )
    return slides


def slides_in(folder: Path) -> list[Path]:
    """In natural order, without their masks and without the pictures that this tool writes."""
    paths = _files(folder)
    stands_for = largest_of_each_series(dicom_files(folder))
    slides = [
        path
        for path in paths
        if path.suffix.lower() not in VECTOR_SUFFIXES
        and (path.suffix.lower() in SLIDE_SUFFIXES or is_slide_folder(path))
        and stands_for.get(path, path) == path
        and not path.stem.endswith((".heatmap", ".agreement"))
    ]
    names = {name for path in slides for name in _names(path)}
    outlined = {_plain(path.stem) for path in paths if path.suffix.lower() in VECTOR_SUFFIXES}
    slides = [path for path in slides if not _is_mask(path, names, outlined)]
    return natsorted(slides, lambda path: path.name, alg=ns.IGNORECASE)


def namesakes(slides: Sequence[Path]) -> set[Path]:
    """Those that share a name, but for the suffix, with another."""
    return {path for paths in _by_name(slides).values() if len(paths) > 1 for path in paths}


def pair_outlines(slides: Sequence[Path], folder: Path) -> dict[Path, list[Match]]:
    """Matches `a.xml`, `a.svs.xml` and `a_mask.png` to `a.svs`, in any letter case.

    `slides` are all that could claim an outline, so that a slide pairs alike alone and in a batch.
    """
    paths, by_name = _files(folder), _by_name(slides)
    for subfolder in (p for p in paths if p.name.lower() in _OUTLINE_FOLDERS and p.is_dir()):
        paths = paths + _files(subfolder)
    known, folders = set(slides), {each.resolve() for each in {s.parent for s in slides}}
    matches = defaultdict(list)
    for path in sorted(paths, key=str):
        name, suffix = _plain(path.stem), path.suffix.lower()
        if suffix not in VECTOR_SUFFIXES + MASK_SUFFIXES or path in known:
            continue
        # Beside the slides, a picture is a mask only if its name says so.
        is_untagged_picture = suffix in MASK_SUFFIXES and not _OUTLINE_TAG.search(name)
        if is_untagged_picture and path.parent.resolve() in folders:
            continue
        # The closest name wins: `case1_bed.xml` is the outline of `case1_bed.svs`, if there is one.
        uncorrected = name.removesuffix(_CORRECTED)
        tried = name, uncorrected, _OUTLINE_TAG.sub("", uncorrected)
        owners = next((by_name[each] for each in tried if each in by_name), [])
        for owner in owners:
            matches[owner].append(Match(path, tuple(each for each in owners if each != owner)))
    return matches


def _by_name(slides: Sequence[Path]) -> dict[str, list[Path]]:
    by_name = defaultdict(list)
    for slide in dict.fromkeys(slides):
        for name in _names(slide):
            by_name[name].append(slide)
    return by_name


def _names(slide: Path) -> set[str]:
    """That its outlines may have."""
    stem = _plain(_stem(slide))
    return {_plain(slide.name), stem, stem.removesuffix(".ome")}


def _stem(slide: Path) -> str:
    """A dot in the name of a DICOM folder starts no suffix."""
    return slide.stem if slide.suffix.lower() in SLIDE_SUFFIXES else slide.name


def _plain(name: str) -> str:
    """macOS stores accents apart from their letters."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_mask(path: Path, slide_names: set[str], outlined: set[str]) -> bool:
    """`a_bed.tif` beside `a.svs` is a slide if it has an outline or is a tiled color scan."""
    name, tags = _OUTLINE_TAG.subn("", _plain(path.stem))
    if not tags or name not in slide_names or path.suffix.lower() not in MASK_SUFFIXES:
        return False
    if path.suffix.lower() in (".tif", ".tiff"):
        with suppress(ValueError, OSError, LookupError), tifffile.TiffFile(path) as tiff:
            if tiff.pages.first.is_tiled and tiff.pages.first.samplesperpixel >= 3:
                return False
    return _plain(path.stem) not in outlined


def _files(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise SlideError(f"Cannot list {folder}: {error.strerror}. Check the path.") from error
