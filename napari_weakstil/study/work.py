"""A reader's work on a slide, kept by the slide's content and away from the slide's folder.

So it follows a renamed slide, tells two slides with one name apart, and needs no write access
to a share.
"""

import json
import os
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import filelock
import platformdirs
import shapely
from pydantic import BaseModel

from napari_weakstil.bed.formats.qupath import write_bed
from napari_weakstil.bed.tumor_bed import Exclusion, TumorBed
from napari_weakstil.errors import StorageError
from napari_weakstil.slide.base import Slide
from napari_weakstil.slide.pixel_size import PixelSize
from napari_weakstil.storage import APP_NAME, write_text
from napari_weakstil.study.reading import Reading

WORK_FORMAT_VERSION = 1

_HexWkb = str
"""Exact, and fast enough to save 50,000 vertices at every keystroke."""


def work_folder() -> Path:
    default = Path(platformdirs.user_data_dir(APP_NAME), "work")
    return Path(os.environ.get("WEAKSTIL_WORK") or default)


def models_folder() -> Path:
    """Holds the models that a reader has refitted."""
    return work_folder() / "models"


@dataclass(frozen=True)
class Work:
    bed: TumorBed = field(default_factory=TumorBed)
    reading: Reading = field(default_factory=Reading)
    given_mpp: float | None = None
    imported_bed: str | None = None
    """The hash of the last outline brought in. Meeting it again must not undo corrections."""
    imported_files: tuple[Path, ...] = ()
    """These are never overwritten."""

    def restore_pixel_size(self, slide: Slide) -> None:
        """A size that the user has just given wins over the one given last time."""
        if self.given_mpp and not slide.given_mpp:
            slide.pixel_size = PixelSize(self.given_mpp, "user")


class _StoredExclusion(BaseModel):
    name: str
    area: _HexWkb


class _StoredWork(BaseModel):
    format_version: int
    slide: str
    saved: datetime
    given_mpp: float | None
    whole_tissue: bool
    regions: list[_HexWkb]
    exclusions: list[_StoredExclusion]
    imported_bed: str | None
    imported_files: tuple[Path, ...]
    reading: Reading


class WorkFile:
    """Anyone may load. Only the one window that has claimed a slide saves."""

    def __init__(self, slide: Slide) -> None:
        self._slide = slide
        self.path = work_folder() / f"{slide.fingerprint[:32]}.json"
        # The system drops this lock when its process dies.
        self._lock = filelock.FileLock(self.path.with_suffix(".lock"), thread_local=False)

    def claim(self) -> bool:
        """False if the slide is open in another window."""
        try:
            self._lock.acquire(blocking=False)
        except filelock.Timeout:
            return False
        except OSError as error:
            raise StorageError(
                f"Cannot keep work in {self.path.parent}: {error.strerror}. "
                "Set WEAKSTIL_WORK to a folder that you can write to."
            ) from error
        return True

    def release(self) -> None:
        self._lock.release(force=True)

    def load(self) -> Work | None:
        try:
            fields = json.loads(self.path.read_bytes())
            if fields["format_version"] > WORK_FORMAT_VERSION:
                raise StorageError(
                    f"The work on {self._slide.path.name} was saved by a later napari-weakstil. "
                    "Upgrade to open it."
                )
            stored = _StoredWork.model_validate(fields)
            bed = TumorBed(
                tuple(shapely.from_wkb(region) for region in stored.regions),
                tuple(
                    Exclusion(shapely.from_wkb(each.area), each.name) for each in stored.exclusions
                ),
                stored.whole_tissue,
            )
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, KeyError, TypeError, shapely.GEOSException) as error:
            raise StorageError(
                f"The saved work on {self._slide.path.name} cannot be read from {self.path}. "
                "Restore that file from a backup, or move it away to start afresh."
            ) from error
        return Work(
            bed, stored.reading, stored.given_mpp, stored.imported_bed, stored.imported_files
        )

    def save(self, work: Work) -> None:
        stored = _StoredWork(
            format_version=WORK_FORMAT_VERSION,
            slide=str(self._slide.path),
            saved=datetime.now(UTC),
            given_mpp=work.given_mpp,
            whole_tissue=work.bed.whole_tissue,
            regions=[region.wkb.hex() for region in work.bed.regions],
            exclusions=[
                _StoredExclusion(name=each.name, area=each.area.wkb.hex())
                for each in work.bed.exclusions
            ],
            imported_bed=work.imported_bed,
            imported_files=work.imported_files,
            reading=work.reading,
        )
        write_text(self.path, stored.model_dump_json())

    def keep_replaced(self, bed: TumorBed) -> None:
        """Undo ends with the window, so a bed that is replaced whole is also kept as a file."""
        if bed.regions:
            path = self.path.with_suffix(f".replaced-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.geojson")
            write_bed(TumorBed(bed.regions, bed.exclusions), path, self._slide)
