"""weakstil view and weakstil demo"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.output import failing_with_a_sentence
from napari_weakstil.model.spec import DEFAULT_MODEL

if TYPE_CHECKING:
    from napari_weakstil.viewer.widgets.panel import Panel


class DemoName(StrEnum):
    SYNTHETIC = "synthetic"
    DILUTION = "dilution"
    EDGE_TILES = "edge-tiles"
    REAL_TISSUE = "real-tissue"


def view(
    path: Annotated[
        Path | None, typer.Argument(metavar="[SLIDE|FOLDER]", help="A slide, or a folder of them.")
    ] = None,
    bed: options.Bed = None,
    beds: options.Beds = None,
    whole_tissue: options.WholeTissue = False,
    classes: options.Classes = None,
    blind: Annotated[
        bool, typer.Option("--blind", help="Hide the model until the reader has scored.")
    ] = False,
    model: options.ModelName = DEFAULT_MODEL,
    mpp: options.Mpp = None,
    device: options.Device = "auto",
    screenshot: options.Screenshot = None,
) -> None:
    """Open the viewer."""
    from napari_weakstil.study import pairing

    is_folder = bool(path and pairing.is_folder(path))
    if (bed or whole_tissue) and (not path or is_folder or (bed and whole_tissue)):
        raise typer.BadParameter(
            "--bed and --whole-tissue each need one slide, and exclude each other."
        )
    if beds and not is_folder:
        raise typer.BadParameter("--beds needs a folder of slides; use --bed for one slide.")
    from napari_weakstil.bed.files import read_bed
    from napari_weakstil.bed.tumor_bed import WHOLE_TISSUE
    from napari_weakstil.samples.sample import Sample
    from napari_weakstil.slide.opening import open_slide
    from napari_weakstil.viewer.launch import launch

    def start(panel: "Panel") -> None:
        if case:
            panel.controller.show_case(case)
        elif path:
            panel.study.open_folder(path, beds, mpp, classes or ())

    with failing_with_a_sentence():
        case = None
        if path and not is_folder:
            slide = open_slide(path, mpp)
            outline = read_bed(bed, slide, classes or ()) if bed else None
            case = Sample(slide, WHOLE_TISSUE if whole_tissue else outline, bed_file=bed)
        launch(start, {"model": model, "device": device, "blind": blind}, screenshot)


def demo(
    case: Annotated[
        DemoName, typer.Argument(help="All but real-tissue are generated, with no download.")
    ] = DemoName.SYNTHETIC,
    device: options.Device = "auto",
    screenshot: options.Screenshot = None,
) -> None:
    """Open the viewer on a sample slide and score it."""
    from napari_weakstil.samples.catalog import load_sample
    from napari_weakstil.viewer.launch import launch

    with failing_with_a_sentence():
        loaded = load_sample(case)
        launch(lambda panel: panel.controller.show_case(loaded), {"device": device}, screenshot)
