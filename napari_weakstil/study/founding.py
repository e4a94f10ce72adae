"""Make a shared study of a folder of slides."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari_weakstil.errors import SlideError, StorageError, StudyError
from napari_weakstil.model.catalog import model_path, read_header
from napari_weakstil.slide.opening import open_slide
from napari_weakstil.storage import write_text, writing_together
from napari_weakstil.study.pairing import STUDY_FILE, list_slides
from napari_weakstil.study.reading import Reading
from napari_weakstil.study.settings import checked_settings, reader_key, write_settings
from napari_weakstil.study.study import (
    NAMES_FILE,
    Study,
    names_in,
    open_study,
    own_study,
    places_of,
)
from napari_weakstil.study.work import WorkFile, user_folder


def new_study(
    folder: Path,
    slides: Path,
    outlines: Path | None,
    fields: dict[str, Any],
    on_progress: Callable[[int, int], object] = lambda done, due: None,
) -> Study:
    """`fields` are settings. The beds that the user has for these slides become the lead's.

    The model is copied in, so that all machines agree, and so do later years.
    """
    folder, before = folder.absolute(), own_study(slides.absolute())
    outlines = outlines or before.outlines_folder()
    if outlines and not outlines.is_dir():
        raise StudyError(f"{outlines} is not a folder of outlines. Check the path.")
    paths, model = list_slides(slides), model_path(fields["model"])
    read_header(model)
    for name in (STUDY_FILE, NAMES_FILE, "readers", model.name):
        if (folder / name).exists() and not model.samefile(folder / name):
            raise StorageError(f"{folder} already holds {name}. Choose another folder.")
    if not (readers := [name.strip() for name in fields["readers"] if name.strip()]):
        raise StudyError("A study needs at least one reader. Give their names.")
    fields = fields | {
        "readers": readers,
        "lead": fields.get("lead", "").strip() or readers[0],
        "slides": places_of(slides, folder),
        "outlines": places_of(outlines, folder) if outlines else (),
        "classes": fields.get("classes") or before.settings.classes,
        "exclude_classes": fields.get("exclude_classes") or before.settings.exclude_classes,
        "ignore_classes": before.settings.ignore_classes,
        "mpp": before.settings.mpp if fields.get("mpp") is None else fields["mpp"],
        "model": model.name,
    }
    settings = checked_settings(fields, "The study")
    with writing_together(folder) as new:
        (new / model.name).write_bytes(model.read_bytes())
        write_text(new / NAMES_FILE, "".join(f"{name}\n" for name in names_in(slides, paths)))
        write_settings(new / STUDY_FILE, settings)
        if any(user_folder().rglob("*.json")):
            _copy_beds(paths, new / "readers" / reader_key(settings.lead), on_progress)
    return open_study(folder)


def _copy_beds(
    paths: Sequence[Path], folder: Path, on_progress: Callable[[int, int], object]
) -> None:
    """Readings stay behind, since they may be someone else's. That the model was seen does not."""
    for done, path in enumerate(paths):
        on_progress(done, len(paths))
        with suppress(SlideError), open_slide(path) as slide:
            if work := WorkFile(slide).load():
                reading = Reading(model_seen=work.reading.model_seen)
                WorkFile(slide, folder).save(replace(work, reading=reading, shown_score=None))
