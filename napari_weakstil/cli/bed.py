"""weakstil bed"""

import copy
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from napari_weakstil.cli import options
from napari_weakstil.cli.batch import class_choice
from napari_weakstil.cli.output import class_words, failing_with_a_sentence, print_result


def bed(
    file: Annotated[Path, typer.Argument(help="An outline file.")],
    slide: Annotated[Path | None, typer.Option(help="The slide that it was drawn on.")] = None,
    classes: options.Classes = None,
    exclude_classes: options.ExcludeClasses = None,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it as GeoJSON.")] = None,
    no_crop: Annotated[
        bool, typer.Option("--no-crop", help="QuPath had the slide open with --no-crop.")
    ] = False,
    mpp: options.Mpp = None,
    as_json: options.Json = False,
) -> None:
    """Describe an outline, or convert it to QuPath GeoJSON."""
    from napari_weakstil.bed.files import read_outline
    from napari_weakstil.bed.formats.qupath import write_bed
    from napari_weakstil.bed.tumor_bed import WHOLE_TISSUE
    from napari_weakstil.errors import BedError
    from napari_weakstil.slide.pixel_size import given_pixel_size
    from napari_weakstil.study.case import Given, open_case
    from napari_weakstil.study.entries import slide_entry

    with failing_with_a_sentence():
        opened, mpp = None, None if mpp is None else given_pixel_size(mpp).mpp
        if slide:
            entry = slide_entry(slide, pairs=False)
            opened = open_case(entry, Given(WHOLE_TISSUE, mpp=mpp)).slide
        drawn_on = copy.copy(opened)
        if drawn_on and no_crop:
            drawn_on.scan_origin_px = (0, 0)
        outline = read_outline(file, drawn_on)
        tumor_bed, used = outline.to_bed(class_choice(classes, exclude_classes))
        if out:
            if outline.unit != "px":
                raise BedError(f"{file.name} is in {outline.unit}. Give --slide to convert it.")
            if out.exists() and out.samefile(file):
                raise BedError(f"{file.name} is the input. Give --out another name.")
            if out.is_file() and out.stat().st_size and not _is_own_export(out):
                raise BedError(f"{out.name} is no bed of this tool's. Give --out another name.")
            write_bed(tumor_bed, out, opened, origin=outline.origin)

    area = tumor_bed.area.area
    if tumor_bed.whole_tissue:
        area = outline.shapes[0].area.difference(tumor_bed.excluded).area
    if opened and opened.has_pixel_size:
        mpp = opened.mpp
    unit_um = {"px": mpp, "µm": 1.0, "mask px": None}[outline.unit]
    area_mm2 = area * (unit_um / 1000) ** 2 * (opened.aspect if opened else 1) if unit_um else None
    fields = {
        "file": str(file),
        "area_px": None if outline.unit == "µm" else area,
        "unit": outline.unit,
        "area_mm2": area_mm2,
        "classes": outline.classes,
        "class_use": vars(used),
        "regions": len(tumor_bed.regions),
        "exclusions": [each.name for each in tumor_bed.exclusions],
    }
    text = (
        f"{file.name}: {area:,.0f} {outline.unit}²{f' ({area_mm2:.3f} mm²)' if area_mm2 else ''} · "
        f"regions: {len(tumor_bed.regions)} · exclusions: {len(tumor_bed.exclusions)} · "
        f"classes: {class_words(vars(used))}"
    )
    print_result(fields, text, as_json)


def _is_own_export(path: Path) -> bool:
    from napari_weakstil.bed.files import read_outline
    from napari_weakstil.errors import WeakstilError

    with suppress(WeakstilError):
        return read_outline(path, None).is_own
    return False
