"""Slides with their settings, and whose work counts.

A shared study is a folder with `study.toml` and each reader's work. Any other folder of slides
is a study of one, whose settings and work are in the user's own work folder.
"""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_weakstil.errors import StudyError
from napari_weakstil.model.catalog import BUNDLED_MODELS
from napari_weakstil.model.spec import DEFAULT_MODEL
from napari_weakstil.study.pairing import MAX_DEPTH, STUDY_FILE, list_slides
from napari_weakstil.study.reading import Blinding
from napari_weakstil.study.settings import (
    StudySettings,
    checked_settings,
    read_settings,
    reader_key,
    write_settings,
)
from napari_weakstil.study.work import own_work_folder, user_folder

NAMES_FILE = "slides.txt"
"""The slides' names when the study was made, by which their folder is known again."""


@dataclass(frozen=True)
class Study:
    folder: Path
    settings: StudySettings
    slides_folder: Path | None
    """None if a shared study cannot find them."""
    work_folder: Path
    reader: str = ""
    """Only a shared study has names."""
    had_work: bool = False
    """Whether the user's own work folder was there, which another machine may not see."""

    @property
    def is_shared(self) -> bool:
        return bool(self.reader)

    @property
    def lead(self) -> str:
        return self.settings.lead or next(iter(self.settings.readers), "")

    @property
    def people(self) -> list[str]:
        """The readers, after the lead if that is someone else."""
        readers = self.settings.readers
        return [*([] if self.reads(self.lead) or not self.lead else [self.lead]), *readers]

    @property
    def is_lead(self) -> bool:
        return reader_key(self.reader) == reader_key(self.lead)

    @property
    def may_edit_beds(self) -> bool:
        return self.is_lead or self.settings.beds == "own"

    @property
    def blinding(self) -> Blinding:
        is_exempt = self.is_shared and not self.reads(self.reader)
        return Blinding.OPEN if is_exempt else self.settings.blinding

    @property
    def model(self) -> str:
        name = self.settings.model
        return name if name in BUNDLED_MODELS else str(self.folder / name)

    @property
    def work_is_in_sight(self) -> bool:
        """On a cluster it may not be, and older outlines would pass for the beds."""
        if self.is_shared:
            return is_study(self.folder)
        return not self.had_work or self.work_folder.parent.is_dir()

    def reads(self, name: str) -> bool:
        return reader_key(name) in map(reader_key, self.settings.readers)

    def as_reader(self, name: str) -> "Study":
        for known in self.people:
            if reader_key(known) == reader_key(name):
                folder = self.folder / "readers" / reader_key(known)
                return replace(self, reader=known, work_folder=folder)
        if not self.people:
            raise StudyError(
                f"{self.folder} is not a study with readers, so it has no '{name}'. Name the "
                "study's folder, or make one with `weakstil study new`."
            )
        raise StudyError(
            f"{self.folder.name} has no reader '{name}'. Choose from {', '.join(self.people)}, or "
            f"add the name to {STUDY_FILE}."
        )

    def slides(self) -> list[Path]:
        if not self.slides_folder:
            raise StudyError(
                f"The slides of {self.folder.name} are not in {' or '.join(self.settings.slides)}. "
                f"Add their folder to `slides` in {STUDY_FILE}."
            )
        return list_slides(self.slides_folder)

    def holds(self, slide: Path) -> bool:
        """By its place alone. A study in a subfolder has its own slides, and its own blinding."""
        top = self.slides_folder and self.slides_folder.resolve()
        for folder in slide.absolute().parents[: MAX_DEPTH + 1]:
            if folder.resolve() == top or is_study(folder):
                return folder.resolve() == top
        return False

    def missing_words(self, slides: Sequence[Path]) -> str:
        """A sentence, if slides that the study began with are gone."""
        names = _first_names(self.folder) if self.is_shared else set()
        gone = sorted(set(map(_file_name, names)) - {path.name for path in slides})
        return f"Gone or renamed: {len(gone)} of the study's slides, as {gone[0]}." if gone else ""

    def outlines_folder(self) -> Path | None:
        """None if they lie with the slides."""
        places = [self.folder / place for place in self.settings.outlines]
        if found := next((place for place in places if place.is_dir()), None):
            return found.resolve()
        if places:
            remedy = f"Add their folder to {STUDY_FILE}" if self.is_shared else "Give --beds again"
            raise StudyError(f"The outlines are no longer in {places[-1]}. {remedy}.")
        return None

    def changed(self, **changes: Any) -> "Study":
        """For now only; see `remember`."""
        fields = self.settings.model_dump() | changes
        return replace(self, settings=checked_settings(fields, self.folder.name))

    def remember(self, *names: str) -> None:
        """Store these settings."""
        path = self.folder / STUDY_FILE if self.is_shared else _remembered(self.folder)
        write_settings(path, self.settings, {"format_version", *names})

    def with_slides_in(self, folder: Path) -> "Study":
        if not _first_names(self.folder) & set(names_in(folder, list_slides(folder))):
            raise StudyError(f"{folder} holds none of this study's slides. Choose their folder.")
        places = dict.fromkeys([*self.settings.slides, *places_of(folder, self.folder)])
        return replace(self.changed(slides=tuple(places)), slides_folder=folder.resolve())


def default_model(study: Study | None) -> str:
    """For commands and Python, which pass over what the window remembers of a plain folder."""
    return study.model if study and study.is_shared else DEFAULT_MODEL


def is_study(folder: Path) -> bool:
    return os.path.isfile(folder / STUDY_FILE)  # noqa: PTH113 - it raises on no error


def open_study(folder: Path, reader: str | None = None) -> Study:
    """The study in `folder`, or the one that holds it as its slides, or else the folder alone.

    With no `reader`, it is as the lead sees it.
    """
    folder = folder.absolute()
    study = _shared(folder) if is_study(folder) else None
    for above in filter(is_study, [] if study else folder.parents[: MAX_DEPTH + 1]):
        if (outer := _shared(above)).holds(folder / "slide") and _is_listed(outer, folder):
            study = outer
            break
    study = study or own_study(folder)
    return study.as_reader(reader) if reader else study


def _is_listed(study: Study, folder: Path) -> bool:
    """Whether the study has slides in it."""
    inside = Path(os.path.relpath(folder.resolve(), study.slides_folder)).as_posix()
    # Listing all is slow, and is needed only for a folder that has come since.
    if inside == "." or any(name.startswith(f"{inside}/") for name in _first_names(study.folder)):
        return True
    return any(slide.parent.resolve() == folder.resolve() for slide in study.slides())


def own_study(folder: Path) -> Study:
    """A plain folder, as the user left it."""
    path = _remembered(folder)
    settings = read_settings(path) if path.is_file() else StudySettings()
    return Study(folder, settings, folder, own_work_folder(), had_work=user_folder().is_dir())


def _shared(folder: Path) -> Study:
    settings, names = read_settings(folder / STUDY_FILE), _first_names(folder)
    if not settings.readers:
        raise StudyError(f"{folder / STUDY_FILE} names no readers. Add at least one.")
    places = [(folder / place).resolve() for place in settings.slides or ["."]]
    # After a move, a relative path may lead to some other study's slides.
    tops = {name.partition("/")[0] for name in names}
    counts = {p: len(tops & set(os.listdir(p))) for p in places if os.path.isdir(p)}  # noqa: PTH112, PTH208
    found = max(counts, key=counts.__getitem__, default=None)
    if found and names and not counts[found]:
        found = None
    study = Study(folder, settings, found, folder)
    return study.as_reader(study.lead)


def names_in(folder: Path, slides: Sequence[Path]) -> list[str]:
    return [slide.relative_to(folder).as_posix() for slide in slides]


def _file_name(name: str) -> str:
    return name.rpartition("/")[2]


def _first_names(folder: Path) -> set[str]:
    path = folder / NAMES_FILE
    lines = path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else []
    return set(filter(None, lines))


def places_of(folder: Path, study: Path) -> tuple[str, ...]:
    """One holds if both are moved together, and the other if the study is moved alone."""
    folder, study = folder.resolve(), study.resolve()
    if folder.anchor != study.anchor:
        return (folder.as_posix(),)
    return Path(os.path.relpath(folder, study)).as_posix(), folder.as_posix()


def _remembered(folder: Path) -> Path:
    key = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()
    return user_folder() / "folders" / f"{key[:32]}.toml"
