"""One self-contained, printable HTML page about a slide."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import simplejpeg
from PIL import Image

from napari_weakstil.results.examples import ExampleTile
from napari_weakstil.results.pages import template
from napari_weakstil.scoring.score import ExclusionEffect, SlideScore
from napari_weakstil.slide.base import Pixels
from napari_weakstil.storage import write_text


def write_report(
    path: Path,
    score: SlideScore,
    fields: dict[str, Any],
    heatmap_png: bytes,
    examples: dict[str, list[ExampleTile]],
    numbered: list[int],
    effects: Sequence[ExclusionEffect],
    reader: dict[str, str],
) -> None:
    """`fields` are the result's JSON fields, and `reader` the reader's findings by label."""
    page = template(__package__, "report.html.jinja").render(
        fields,
        name=score.slide.path.name,
        card=score.model.card,
        overview=np.asarray(Image.open(io.BytesIO(heatmap_png)).convert("RGB")),
        examples=examples,
        numbered=numbered,
        has_marks=bool(score.marks),
        weight_is_stroma=score.tile_map.weight_is_stroma,
        effects=effects,
        reader=reader,
        jpeg_url=_jpeg_url,
    )
    write_text(path, page)


def _jpeg_url(pixels: Pixels) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(simplejpeg.encode_jpeg(pixels, 88)).decode()
