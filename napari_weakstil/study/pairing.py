"""Find the slides in a folder and pair them with outlines by name."""

import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import tifffile
from natsort import natsorted, ns

from napari_weakstil.bed.files import MASK_SUFFIXES, VECTOR_SUFFIXES, is_outline, unpacked_name
from napari_weakstil.errors import SlideError
from napari_weakstil.slide.dicom import dicom_files, largest_of_each_series
from napari_weakstil.slide.opening import PICTURE_SUFFIXES, SLIDE_SUFFIXES, is_slide_folder

_CORRECTED = ".corrected"
_OUTLINE_TAG = re.compile(r"[-_ .](mask|bed|annotations?|outline)$")
_OUTLINE_FOLDERS = ("beds", "outlines", "annotations", "masks", "rois")
_NO_SLIDES_IN = re.compile(
    r"(.*[-_ .])?(beds|outlines|annotations?|masks?|rois|thumbnails|thumbs|patches|stitches|files)"
    r"|__macosx|@eadir|\$recycle\.bin"
)

STUDY_FILE = "study.toml"
MAX_DEPTH, MAX_FOLDERS = 5, 100_000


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
    return _plain(unpacked_name(outline).stem).endswith(_CORRECTED)


def corrected_name(slide: Path, has_namesake: bool) -> str:
    """For an export that pairs with this slide alone, and comes before its other outlines."""
    return f"{slide.name if has_namesake else _stem(slide)}{_CORRECTED}.geojson"


def list_slides(folder: Path) -> list[Path]:
    """In subfolders too. There, pictures count only if there are no scans, and masks never."""
    slides, deeper = slides_in(folder), []
    for subfolder in _subfolders(folder, set(slides)):
        with suppress(SlideError):
            deeper += [path for path in slides_in(subfolder) if not is_outline(path)]
    scans = [path for path in deeper if path.suffix.lower() not in PICTURE_SUFFIXES]
    if not (found := slides + (scans if slides or scans else deeper)):
        raise SlideError(
            f"{folder} holds no slides. Choose the folder that the slide files are in."
        )
    return natsorted(found, lambda path: (path.name, str(path)), alg=ns.IGNORECASE)


def _subfolders(top: Path, slides: set[Path]) -> Iterator[Path]:
    """Not those that are part of a slide, another study, or named for other things."""
    waiting, seen = deque([(top, 0)]), {top.resolve()}
    while waiting:
        folder, depth = waiting.popleft()
        try:
            paths = _files(folder) if depth < MAX_DEPTH else []
        except SlideError:
            continue
        # MIRAX and VSI keep their pixels in a folder that is named after the file.
        stems = [path.stem for path in paths if path.suffix.lower() in (".mrxs", ".vsi")]
        parts = {*stems, *(f"_{stem}_" for stem in stems)}
        for path in paths:
            is_other = path.name in parts or _NO_SLIDES_IN.fullmatch(path.name.lower())
            with suppress(OSError):
                if is_other or path in slides or not is_folder(path) or path.resolve() in seen:
                    continue
                if not (path / STUDY_FILE).is_file():
                    seen.add(path.resolve())
                    waiting.append((path, depth + 1))
                    yield path
        if len(seen) > MAX_FOLDERS:
            raise SlideError(f"{top} has over {MAX_FOLDERS:,} folders. Choose one of them.")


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
        and not _is_own_picture(path)
    ]
    names = {name for path in slides for name in _names(path)}
    inner = map(unpacked_name, paths)
    outlined = {_plain(each.stem) for each in inner if each.suffix.lower() in VECTOR_SUFFIXES}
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
        inner = unpacked_name(path)
        name, suffix = _plain(inner.stem), inner.suffix.lower()
        is_mask = path.suffix.lower() in MASK_SUFFIXES
        if not (suffix in VECTOR_SUFFIXES or is_mask) or path in known:
            continue
        # Beside the slides, a picture is a mask only if its name says so.
        is_untagged_picture = is_mask and not _OUTLINE_TAG.search(name)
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


def _is_own_picture(path: Path) -> bool:
    is_plot = path.suffix == ".png" and re.fullmatch(r"(\w+)\.\d+", path.stem)
    has_report = is_plot and path.with_name(f"{is_plot[1]}.html").exists()
    return bool(has_report) or path.stem.endswith((".heatmap", ".agreement"))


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
