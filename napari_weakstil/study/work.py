"""A reader's work on a slide, kept by the slide's content and away from the slide's folder.

So it follows a renamed slide, tells two slides with one name apart, and needs no write access
to the slides.
"""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from typing import Any

import filelock
import platformdirs
import shapely
from pydantic import BaseModel, ValidationError
from shapely.affinity import affine_transform

from napari_weakstil.bed.correction import Claim, Correction
from napari_weakstil.bed.formats.qupath import write_bed
from napari_weakstil.bed.geometry import Area
from napari_weakstil.bed.outline import ClassUse, Origin
from napari_weakstil.bed.tumor_bed import Exclusion, TumorBed
from napari_weakstil.errors import SlideError, StorageError
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.opening import open_slide
from napari_weakstil.storage import APP_NAME, write_text
from napari_weakstil.study.reading import Reading

WORK_FORMAT_VERSION = 2

_KEY_LENGTH = 32

_HexWkb = str
"""Exact, and fast enough to save 50,000 vertices at every keystroke."""


def user_folder() -> Path:
    default = Path(platformdirs.user_data_dir(APP_NAME), "work")
    return Path(os.environ.get("WEAKSTIL_WORK") or default).absolute()


def own_work_folder() -> Path:
    """For slides outside a shared study. Version 1 files lie in its parent."""
    return user_folder() / "slides"


def models_folder() -> Path:
    """Holds the models that a reader has refitted."""
    return user_folder() / "models"


def work_key(slide: Slide) -> str:
    return slide.fingerprint[:_KEY_LENGTH]


@dataclass(frozen=True)
class ShownScore:
    """The model's last score that the reader was shown, for the worklist."""

    stil_percent: float | None
    model: str
    """The fingerprint of its file."""
    bed_sha256: str
    mpp: float


@dataclass(frozen=True)
class Work:
    bed: TumorBed | None = None
    """None until the reader has changed it: the paired outline or the lead's bed counts."""
    reading: Reading = field(default_factory=Reading)
    given_mpp: float | None = None
    imported_bed: str | None = None
    """The hash of the last outline brought in. Meeting it again must not undo corrections."""
    imported_files: tuple[Path, ...] = ()
    """These are never overwritten."""
    origin: Origin | None = None
    shown_score: ShownScore | None = None
    saved: datetime | None = field(default=None, compare=False)
    """When the reader last worked on it."""
    classes: ClassUse = field(default_factory=ClassUse)
    """Of the `origin`."""

    @property
    def findings(self) -> dict[str, str]:
        """For a report. Empty if the reader has said nothing."""
        said = replace(self.reading, model_seen=False)
        return {} if said == Reading() else said.findings()


class WorkSummary(BaseModel):
    """What can be known without the slide, and without building the bed."""

    format_version: int
    slide: str
    saved: datetime | None
    reading: Reading
    shown_score: ShownScore | None = None

    @property
    def name(self) -> str:
        """The path may be another system's."""
        return PureWindowsPath(self.slide).name


class _StoredExclusion(BaseModel):
    name: str
    area: _HexWkb


class _StoredCorrection(BaseModel):
    area: _HexWkb
    claim: Claim
    stil_percent: float | None
    is_found: bool


class _StoredBed(BaseModel):
    whole_tissue: bool
    regions: list[_HexWkb]
    exclusions: list[_StoredExclusion]
    corrections: list[_StoredCorrection] = []


class _StoredWork(WorkSummary):
    given_mpp: float | None
    imported_bed: str | None
    imported_files: tuple[Path, ...]
    origin: Origin | None = None
    classes: ClassUse = ClassUse()
    bed: _StoredBed | None


def work_summaries(folder: Path) -> tuple[dict[str, WorkSummary], list[str]]:
    """By `work_key`, and a sentence for each file that cannot be read."""
    summaries, failures = {}, []
    for path in folder.glob(f"{'?' * _KEY_LENGTH}.json"):
        try:
            summaries[path.stem] = WorkSummary.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            failures.append(f"{path} cannot be read.")
    return summaries, failures


class WorkFile:
    """Anyone may load. Only the one window that has claimed a slide saves."""

    def __init__(self, slide: Slide, folder: Path | None = None) -> None:
        self._slide = slide
        self.path = (folder or own_work_folder()) / f"{work_key(slide)}.json"
        self._lock: filelock.BaseFileLock | None = None

    def claim(self) -> None:
        # The system drops this lock when its process dies.
        lock = filelock.FileLock(self.path.with_suffix(".lock"), thread_local=False)
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise StorageError(
                "This slide is open in another window, so it cannot be changed here. "
                "Close it there, then open it again."
            ) from None
        except (OSError, NotImplementedError) as error:
            raise StorageError(
                f"Work cannot be kept in {self.path.parent} ({error}), so nothing can be changed. "
                "Copy the study, or set WEAKSTIL_WORK, to a folder that you can write to."
            ) from error
        self._lock = lock

    def release(self) -> None:
        if self._lock:
            self._lock.release(force=True)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        self.claim()
        try:
            yield
        finally:
            self.release()

    def load(self) -> Work | None:
        stored = self._read(self.path) or self._from_version_1()
        if not stored:
            return None
        with self._explained(self.path):
            # Version 1 showed a picture as it is stored, whatever its EXIF orientation.
            turn = self._slide.stored_to_upright if stored.format_version == 1 else None

            def area(wkb: str) -> Area:
                return (
                    affine_transform(shapely.from_wkb(wkb), turn) if turn else shapely.from_wkb(wkb)
                )

            bed = (
                None
                if stored.bed is None
                else TumorBed(
                    tuple(area(region) for region in stored.bed.regions),
                    tuple(Exclusion(area(e.area), e.name) for e in stored.bed.exclusions),
                    stored.bed.whole_tissue,
                    tuple(
                        Correction(area(c.area), c.claim, c.stil_percent, c.is_found)
                        for c in stored.bed.corrections
                    ),
                )
            )
        return Work(
            bed, stored.reading, stored.given_mpp, stored.imported_bed, stored.imported_files,
            stored.origin, stored.shown_score, stored.saved, stored.classes,
        )  # fmt: skip

    def save(self, work: Work) -> None:
        bed = work.bed and _StoredBed(
            whole_tissue=work.bed.whole_tissue,
            regions=[region.wkb.hex() for region in work.bed.regions],
            exclusions=[
                _StoredExclusion(name=each.name, area=each.area.wkb.hex())
                for each in work.bed.exclusions
            ],
            corrections=[
                _StoredCorrection(**vars(each) | {"area": each.area.wkb.hex()})
                for each in work.bed.corrections
            ],
        )
        about = {"format_version": WORK_FORMAT_VERSION, "slide": str(self._slide.path), "bed": bed}
        write_text(self.path, _StoredWork.model_validate(vars(work) | about).model_dump_json())

    def keep_replaced(self, bed: TumorBed) -> Path | None:
        """Undo ends with the window, so a bed that is replaced whole is also kept as a file."""
        if not (bed.regions or bed.exclusions or bed.corrections):
            return None
        path = self.path.with_suffix(f".replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.geojson")
        write_bed(replace(bed, whole_tissue=not bed.regions), path, self._slide)
        return path

    def _read(self, path: Path) -> _StoredWork | None:
        with self._explained(path), suppress(FileNotFoundError, NotADirectoryError):
            fields = json.loads(path.read_bytes())
            if fields["format_version"] > WORK_FORMAT_VERSION:
                raise StorageError(
                    f"The work on {self._slide.path.name} was saved by a later napari-weakstil. "
                    "Upgrade to open it."
                )
            is_version_1 = fields["format_version"] == 1
            return _StoredWork.model_validate(_upgraded(fields) if is_version_1 else fields)
        return None

    def _from_version_1(self) -> _StoredWork | None:
        """The old file stays as it is. The first save writes a new one, which then comes first."""
        folder, slide = self.path.parents[1], self._slide
        if not any(folder.glob("*.json")):
            return None
        stored = self._read(folder / f"{slide.version_1_fingerprint[:_KEY_LENGTH]}.json")
        if stored and (path := self._beside(stored)) != slide.path:
            # Two slides could share that fingerprint. The work is then of the one that it names.
            with suppress(SlideError), open_slide(path) as named:
                is_twin = named.version_1_fingerprint == slide.version_1_fingerprint
                if is_twin and named.fingerprint != slide.fingerprint:
                    return None
        return stored

    def _beside(self, stored: _StoredWork) -> Path:
        """The slide that the work names, even if its folder has been moved."""
        path = Path(stored.slide)
        return path if path.exists() else self._slide.path.with_name(stored.name)

    @contextmanager
    def _explained(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, shapely.GEOSException) as error:
            raise StorageError(
                f"The saved work on {self._slide.path.name} cannot be read from {path}. "
                "Restore that file from a backup, or move it away to start afresh."
            ) from error


def _upgraded(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had an empty bed where there was none."""
    bed = {name: fields[name] for name in ("whole_tissue", "regions", "exclusions")}
    return fields | {"bed": bed if any(bed.values()) else None}
