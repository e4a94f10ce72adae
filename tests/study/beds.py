import csv

import shapely

from napari_weakstil import TumorBed

QUIET = TumorBed((shapely.box(0, 0, 1000, 500),))
INFLAMED = TumorBed((shapely.box(0, 520, 1000, 1020),))


def draw(path, bed):
    """As another tool would write it."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(shapely.to_geojson(bed.regions[0]))
    return path


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
