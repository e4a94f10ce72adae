from hypothesis import strategies as st

from napari_weakstil.bed.geometry import ring_area

# Quarter pixels: many vertices fall on grid lines and on each other's edges.
coordinates = st.integers(0, 400).map(lambda quarters: quarters / 4)
scribbles = st.lists(st.tuples(coordinates, coordinates), min_size=3, max_size=9)
areas = scribbles.map(ring_area).filter(lambda area: area.area > 1)
