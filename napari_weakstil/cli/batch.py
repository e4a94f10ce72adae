"""Run a job on each slide with its bed; a slide that fails does not stop the others."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from napari_weakstil.errors import WeakstilError

if TYPE_CHECKING:
    from napari_weakstil.bed.tumor_bed import TumorBed
    from napari_weakstil.cohort.pairing import OutlineIndex
    from napari_weakstil.slide.base import Slide


@dataclass(frozen=True)
class BedSource:
    file: Path | None
    folder: Path | None
    whole_tissue: bool
    classes: list[str] | None

    def __post_init__(self) -> None:
        if sum([self.file is not None, self.folder is not None, self.whole_tissue]) != 1:
            raise typer.BadParameter("Give exactly one of --bed, --beds and --whole-tissue.")

    @cached_property
    def _index(self) -> "OutlineIndex":
        from napari_weakstil.cohort.pairing import OutlineIndex

        return OutlineIndex(self.folder or Path())

    def bed_for(self, slide: "Slide") -> "TumorBed":
        from napari_weakstil.bed.files import read_bed
        from napari_weakstil.bed.tumor_bed import WHOLE_TISSUE

        path = self._index.outline_for(slide.path) if self.folder else self.file
        return read_bed(path, slide, self.classes or ()) if path else WHOLE_TISSUE


def for_each_slide(paths: list[Path], job: Callable[[Path], None], as_json: bool) -> None:
    failed = False
    for path in paths:
        try:
            job(path)
        except WeakstilError as error:
            failed = True
            if as_json:
                typer.echo(json.dumps({"slide": str(path), "error": str(error)}))
            else:
                typer.echo(str(error), err=True)
    if failed:
        raise typer.Exit(1)
