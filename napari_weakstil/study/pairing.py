"""Find the slides in a folder and pair them with outlines by name."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from natsort import natsort_keygen, ns

from napari_weakstil.bed.files import MASK_SUFFIXES, VECTOR_SUFFIXES
from napari_weakstil.errors import BedError, SlideError
from napari_weakstil.slide.dicom import dicom_files, largest_of_each_series
from napari_weakstil.slide.opening import SLIDE_SUFFIXES, is_slide_folder

_OUTLINE_TAG = re.compile(r"[-_ .](mask|bed|annotations?|outline)$")
_OUTLINE_FOLDERS = ("beds", "outlines", "annotations", "masks", "rois")


def expand_folders(paths: Iterable[Path]) -> list[Path]:
    """Each folder stands for the slides in it."""
    return [each for path in paths for each in (list_slides(path) if is_folder(path) else [path])]


def is_folder(path: Path) -> bool:
    """Of slides, and not itself a slide."""
    return path.is_dir() and not is_slide_folder(path)


def list_slides(folder: Path) -> list[Path]:
    """In natural order, without their masks and without the pictures that this tool writes."""
    paths = _files(folder)
    stands_for = largest_of_each_series(dicom_files(folder))
    slides = [
        path
        for path in paths
        if (path.suffix.lower() in SLIDE_SUFFIXES or is_slide_folder(path))
        and stands_for.get(path, path) == path
        and not path.stem.endswith((".heatmap", ".agreement"))
    ]
    names = {name for path in slides for name in _names(path)}
    slides = [path for path in slides if _masked_name(path) not in names]
    if not slides:
        raise SlideError(
            f"{folder} holds no slides. Choose the folder that the slide files are in."
        )
    return sorted(slides, key=natsort_keygen(lambda path: path.name, ns.IGNORECASE))


class OutlineIndex:
    """Matches `a.xml`, `a.svs.xml` and `a_mask.png` to `a.svs`, in any letter case."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        paths = _files(folder)
        for subfolder in (p for p in paths if p.name.lower() in _OUTLINE_FOLDERS and p.is_dir()):
            paths = paths + _files(subfolder)
        for path in paths:
            if path.suffix.lower() in VECTOR_SUFFIXES + MASK_SUFFIXES:
                self._by_name[_OUTLINE_TAG.sub("", path.stem.casefold())].append(path)

    def candidates(self, slide: Path) -> list[Path]:
        return [
            path
            for name in _names(slide)
            for path in self._by_name.get(name, ())
            if not _could_be_slide(path, slide)
        ]

    def outline_for(self, slide: Path) -> Path:
        match self.candidates(slide):
            case []:
                raise BedError(
                    f"{self._folder} has no outline for {slide.name}. Name it {slide.stem}.geojson."
                )
            case [outline]:
                return outline
            case several:
                names = ", ".join(sorted(path.name for path in several))
                raise BedError(f"{slide.name} has several outlines: {names}. Keep one of them.")


def _names(slide: Path) -> list[str]:
    """That its outlines may have. A dot in the name of a DICOM folder starts no suffix."""
    stem = (slide.stem if slide.suffix.lower() in SLIDE_SUFFIXES else slide.name).casefold()
    return list(dict.fromkeys([slide.name.casefold(), stem, stem.removesuffix(".ome")]))


def _masked_name(path: Path) -> str | None:
    """`a` for `a_mask.png`."""
    name, tags = _OUTLINE_TAG.subn("", path.stem.casefold())
    return name if tags and path.suffix.lower() in MASK_SUFFIXES else None


def _could_be_slide(path: Path, slide: Path) -> bool:
    """Beside the slides, a picture is a mask only if its name says so."""
    return (
        path.suffix.lower() in MASK_SUFFIXES
        and not _OUTLINE_TAG.search(path.stem.casefold())
        and path.parent.absolute() == slide.parent.absolute()
    )


def _files(folder: Path) -> list[Path]:
    try:
        return [path for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise SlideError(f"Cannot list {folder}: {error.strerror}. Check the path.") from error
