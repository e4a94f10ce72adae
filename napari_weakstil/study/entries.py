"""Slides by name, each with its study and the outlines that are named like it."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from napari_weakstil.errors import SlideError, StudyError
from napari_weakstil.study.pairing import (
    Match,
    is_folder,
    list_slides,
    namesakes,
    pair_outlines,
    slides_in,
)
from napari_weakstil.study.study import Study, is_study, open_study


@dataclass(frozen=True)
class Entry:
    """Made from file names alone. It is small, and can go to any worker."""

    path: Path
    study: Study
    matches: tuple[Match, ...] = ()
    outlines_folder: Path | None = None
    """Where they were looked for."""
    has_namesake: bool = False


def study_entries(study: Study) -> list[Entry]:
    slides = study.slides()
    return _paired([(path, study) for path in slides], None, slides)


def entry_in(study: Study, slide: Path, listed: Sequence[Path]) -> Entry:
    """`listed` are the study's slides."""
    return _paired([(slide, study)], None, [*slides_in(slide.parent), *listed])[0]


def find_entries(
    paths: Sequence[Path],
    reader: str | None = None,
    study: Path | None = None,
    outlines: Path | None = None,
    pairs: bool = True,
) -> list[Entry]:
    """Each folder or study among `paths` stands for its slides.

    `study` is that of slides which lie outside it. `outlines` replaces a study's own folder of
    them. Without `pairs`, none are looked for.
    """
    if study and not is_study(study):
        raise StudyError(f"{study} is not a study. Make one with `weakstil study new`.")
    study_at = cache(lambda folder: open_study(study or folder, reader))
    found: list[tuple[Path, Study]] = []
    for path in (path.absolute() for path in paths):
        if is_study(path) or is_folder(path):
            each = study_at(path)
            slides = each.slides()
            # A subfolder of a study's slides stands for its own.
            inside = [] if is_study(path) else [s for s in slides if path.resolve() in s.parents]
            if study and not inside and not is_study(path):
                inside = list_slides(path)
            found += [(slide, each) for slide in inside or slides]
        else:
            found.append((path, study_at(path.parent)))
    if not pairs:
        shared = namesakes([path for path, _ in found])
        return [Entry(path, each, has_namesake=path in shared) for path, each in found]
    neighbors: list[Path] = []
    for folder in {path.parent for path, _ in found}:
        # A slide in a folder that is not there gets its own sentence later.
        with suppress(SlideError):
            neighbors += slides_in(folder)
    return _paired(found, outlines and outlines.absolute(), neighbors)


def slide_entry(
    path: Path, reader: str | None = None, study: Path | None = None, pairs: bool = True
) -> Entry:
    if is_folder(path):
        raise SlideError(f"{path} is neither OME-Zarr nor one DICOM series. Name a slide in it.")
    return find_entries([path], reader, study, pairs=pairs)[0]


def shared_study(entries: Sequence[Entry]) -> Study | None:
    """Whose model and cut-off hold for a batch."""
    studies = {each.study.folder: each.study for each in entries}
    shared = [study for study in studies.values() if study.is_shared]
    if shared and len(studies) > 1:
        raise StudyError(
            f"{shared[0].folder.name} is a study with a model and cut-off of its own. "
            "Give its slides to a command alone."
        )
    return shared[0] if shared else None


def _paired(
    found: Sequence[tuple[Path, Study]], outlines: Path | None, neighbors: Sequence[Path]
) -> list[Entry]:
    studies = {study.folder: study for _, study in found}
    own = {} if outlines else {key: study.outlines_folder() for key, study in studies.items()}
    looks_in: dict[Path, list[Path]] = {}
    for path, study in {path.parent: (path, study) for path, study in found}.values():
        # Outlines lie beside a slide in a subfolder, or at the top for all.
        top = [study.slides_folder] if study.slides_folder and study.holds(path) else []
        named = outlines or own[study.folder]
        looks_in[path.parent] = [named] if named else _once([path.parent, *top])
    everywhere = [folders[-1] for folders in looks_in.values()][:1]
    claimants = defaultdict(list)
    for path in _distinct([*(path for path, _ in found), *neighbors]):
        for folder in looks_in.get(path.parent, everywhere):
            claimants[folder].append(path)
    matches: dict[Path, list[Match]] = defaultdict(list)
    shared = namesakes([path for path, _ in found])
    for folder, slides in claimants.items():
        shared |= namesakes(slides)
        if folder.is_dir() or outlines:
            for slide, each in pair_outlines(slides, folder).items():
                matches[slide] += each
    return [
        Entry(path, study, tuple(matches[path]), looks_in[path.parent][-1], path in shared)
        for path, study in found
    ]


def _once(folders: Sequence[Path]) -> list[Path]:
    return list(folders[:1] if folders[0].resolve() == folders[-1].resolve() else folders)


def _distinct(paths: Sequence[Path]) -> list[Path]:
    """Windows and macOS open a file under any letter case, and it is not its own rival."""
    first: dict[tuple[Path, str], Path] = {}
    kept = []
    for path in dict.fromkeys(paths):
        other = first.setdefault((path.parent, path.name.casefold()), path)
        if other is path or not (other.exists() and path.exists() and path.samefile(other)):
            kept.append(path)
    return kept
