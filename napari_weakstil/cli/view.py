"""weakstil view and weakstil demo"""

import threading
from dataclasses import replace
from enum import StrEnum
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.batch import class_choice
from napari_weakstil.cli.output import failing_with_a_sentence

if TYPE_CHECKING:
    from napari_weakstil.viewer.widgets.panel import Panel


class DemoName(StrEnum):
    SYNTHETIC = "synthetic"
    DILUTION = "dilution"
    EDGE_TILES = "edge-tiles"
    REAL_TISSUE = "real-tissue"


def view(
    path: Annotated[
        Path | None, typer.Argument(metavar="[SLIDE|FOLDER|STUDY]", help="What to open.")
    ] = None,
    bed: options.Bed = None,
    beds: options.Beds = None,
    whole_tissue: options.WholeTissue = False,
    classes: options.Classes = None,
    exclude_classes: options.ExcludeClasses = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="Hide the model until the reader has scored.")
    ] = False,
    reader: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Who is reading a study. It asks if not told."),
    ] = None,
    model: options.ModelName = None,
    cutoff: options.Cutoff = None,
    mpp: Annotated[
        float | None,
        typer.Option(help="The pixel size in µm: of one slide, or of a folder's that state none."),
    ] = None,
    device: options.Device = "auto",
    screenshot: options.Screenshot = None,
) -> None:
    """Open the viewer. A folder comes back as it was left."""
    from napari_weakstil.study import pairing
    from napari_weakstil.study.pairing import STUDY_FILE
    from napari_weakstil.study.study import is_study, open_study

    path = path.parent if path and path.name == STUDY_FILE else path
    is_folder = bool(path and (is_study(path) or pairing.is_folder(path)))
    if (bed or whole_tissue) and (not path or is_folder or (bed and whole_tissue)):
        raise typer.BadParameter(
            "--bed and --whole-tissue each need one slide, and exclude each other."
        )
    if beds and not is_folder:
        raise typer.BadParameter("--beds needs a folder of slides; use --bed for one slide.")
    _import_torch_meanwhile()
    from napari_weakstil.bed.files import read_bed
    from napari_weakstil.slide.opening import open_slide
    from napari_weakstil.study.reading import Blinding
    from napari_weakstil.viewer.controller import Start
    from napari_weakstil.viewer.launch import launch
    from napari_weakstil.viewer.state import Settings

    asked: dict[str, Any] = {
        "model": model and options.anywhere(model),
        "cutoff_percent": cutoff,
        "blinding": Blinding.REVEALED if blind else None,
        "outlines": (str(beds.absolute()),) if beds else None,
        "classes": (tuple(classes),) if classes else None,
        "exclude_classes": exclude_classes or None,
        "mpp": mpp,
    }
    given = {name: value for name, value in asked.items() if value is not None}

    def start(panel: "Panel") -> None:
        if study and (is_folder or study.is_shared):
            panel.browsing.open_folder(study.folder, reader, given, None if is_folder else path)
        elif path:
            panel.controller.open(
                path, Start(bed, class_choice(classes, exclude_classes), whole_tissue, mpp)
            )

    with failing_with_a_sentence():
        # What is wrong with the command is said here, before a window opens.
        study = open_study(path if is_folder else path.absolute().parent, reader) if path else None
        if study and study.is_shared and (given or bed or whole_tissue):
            raise typer.BadParameter(
                f"A study has its own settings, in {study.folder / STUDY_FILE}."
            )
        if path and not is_folder:
            with open_slide(path, mpp) as slide:
                _ = bed and read_bed(bed, slide, classes or (), exclude_classes or ())
        settings = Settings(device=device)
        if study and not study.is_shared:
            left = study.changed(**given)
            # A slide brings its own folder's blinding.
            blinding = left.blinding if blind else Blinding.OPEN
            settings = Settings(left.model, device, left.settings.cutoff_percent, blinding)
        elif not study:
            settings = replace(settings, **{k: v for k, v in given.items() if hasattr(settings, k)})
        launch(start, settings, screenshot)


def demo(
    case: Annotated[
        DemoName, typer.Argument(help="All but real-tissue are generated, with no download.")
    ] = DemoName.SYNTHETIC,
    device: options.Device = "auto",
    screenshot: options.Screenshot = None,
) -> None:
    """Open the viewer on a sample slide and score it."""
    _import_torch_meanwhile()
    from napari_weakstil.samples.catalog import load_sample
    from napari_weakstil.viewer.launch import launch
    from napari_weakstil.viewer.state import Settings

    with failing_with_a_sentence():
        loaded = load_sample(case)
        launch(
            lambda panel: panel.controller.show_sample(loaded), Settings(device=device), screenshot
        )


def _import_torch_meanwhile() -> None:
    """Loading its libraries needs no GIL, and making the window leaves a core idle."""
    # Both threads need it, and must not meet inside it.
    import_module("numpy")
    threading.Thread(target=import_module, args=["torch"]).start()
