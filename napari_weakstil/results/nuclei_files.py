"""Write the marked nuclei as a table and as QuPath detections."""

import json
from pathlib import Path

from napari_weakstil.model.points import Nucleus
from napari_weakstil.scoring.nuclei import Marks
from napari_weakstil.slide.base import Slide
from napari_weakstil.storage import writing

_COLORS = {
    Nucleus.LYMPHOCYTE: (0, 200, 80),
    Nucleus.TUMOR: (200, 0, 0),
    Nucleus.OTHER: (255, 200, 0),
}


def write_nuclei(marks: Marks, table_path: Path, geojson_path: Path, slide: Slide) -> None:
    """Line by line, since the objects for a million nuclei would fill a gigabyte."""
    names = {kind: kind.name.lower() for kind in _COLORS}
    classifications = {
        kind: json.dumps({"name": names[kind], "color": color}, separators=(",", ":"))
        for kind, color in _COLORS.items()
    }
    left, top = slide.scan_origin_px
    with (
        writing(table_path) as first,
        writing(geojson_path) as second,
        first.open("w") as table,
        second.open("w") as geojson,
    ):
        table.write("x_px,y_px,class,in_stroma,weight\n")
        geojson.write('{"type":"FeatureCollection","features":[')
        separator = "\n"
        for nuclei in marks.batches():
            columns = *nuclei.positions_px.T, nuclei.classes, nuclei.in_stroma, nuclei.weights
            for x, y, kind, in_stroma, weight in zip(*(c.tolist() for c in columns), strict=True):
                table.write(f"{x:.2f},{y:.2f},{names[kind]},{in_stroma:d},{weight:.3g}\n")
                geojson.write(
                    f'{separator}{{"type":"Feature","geometry":{{"type":"Point","coordinates":'
                    f'[{x - left:.2f},{y - top:.2f}]}},"properties":{{"objectType":"detection",'
                    f'"classification":{classifications[kind]},'
                    f'"measurements":{{"in_stroma":{in_stroma:d},"weight":{weight:.3g}}}}}}}'
                )
                separator = ",\n"
        geojson.write("]}\n")
