import json
from types import SimpleNamespace

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from napari_weakstil import Exclusion, TumorBed, read_bed, write_bed
from napari_weakstil.bed import files
from napari_weakstil.bed.files import read_outline
from napari_weakstil.bed.outline import ClassChoice, ClassChoiceError
from napari_weakstil.bed.tumor_bed import EXCLUSION_NAMES
from napari_weakstil.errors import BedError
from tests.bed.strategies import areas

SAMPLES = [
    "qupath/geojson_example.json",
    "qupath/annotated_regions_Qupath.geojson",
    "qupath/qupath05.geojson",
    "asap/asap1.xml",
    "asap/CMU-1_segmentation.xml",
    "imagescope/SG_013_0061.xml",
    "halo/HaloMultilayerTest.annotations",
    "ndpa/handwritten_annotations_mixed.ndpa",
    "dsa/Annotation.json",
    "dsa/simple.tiff.anot",
    "napari/written_here_shapes.csv",
    "masks/hs2p-test-mask.tif",
    "masks/colon-cancer-4-mask.tiff",
]
KATHER = "X_base, Y_base\n0,0\n10,0\n10,10.5\n0,10.5\nX_base, Y_base\n20,0\n30,0\n30,10\n"


@pytest.fixture
def slide(tmp_path):
    """What the readers ask of a slide; this one has bounds."""
    return SimpleNamespace(
        has_pixel_size=False,
        path=tmp_path / "a.mrxs",
        size_px=(4000, 2000),
        scan_origin_px=(1000, 500),
        properties={},
    )


def written(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def feature(area, name):
    geometry = shapely.geometry.mapping(area)
    return {
        "type": "Feature",
        "geometry": geometry,
        "properties": {"classification": {"name": name}},
    }


@pytest.mark.parametrize("name", SAMPLES)
def test_real_files_match_the_expected_areas(data, name):
    expected = json.loads((data / "outlines/expected.json").read_text())["files"][name]
    merged = expected.get("merged") or expected["in_mask_pixels"]
    outline = read_outline(data / "outlines" / name)
    area = outline.to_bed(ClassChoice(tuple(outline.classes)))[0].area
    assert area.area == pytest.approx(merged["area"], rel=0.005)
    assert area.bounds == pytest.approx(merged["bounds"], abs=0.001 * np.ptp(merged["bounds"]))
    if min(len(outline.classes), len(expected.get("by_label", ()))) > 1:
        assert set(outline.classes) == set(expected["by_label"])
        for label, figures in expected["by_label"].items():
            alone = ClassChoice((label.upper(),), ignored=tuple(outline.classes))
            assert outline.to_bed(alone)[0].area.area == pytest.approx(figures["area"], rel=0.005)


@given(
    st.lists(areas, min_size=1, max_size=3),
    st.lists(st.tuples(areas, st.sampled_from(EXCLUSION_NAMES)), max_size=3),
)
def test_geojson_round_trip(tmp_path, slide, regions, excluded):
    bed = TumorBed(tuple(regions), tuple(Exclusion(*each) for each in excluded))
    write_bed(bed, tmp_path / "a.geojson", slide)
    again = read_bed(tmp_path / "a.geojson", slide)
    assert [each.name for each in again.exclusions] == [name for _, name in excluded]
    assert again.area.area == pytest.approx(bed.area.area, abs=1e-6)
    assert again.included.bounds == pytest.approx(bed.included.bounds)


def test_qupath_counts_from_the_corner_of_the_scanned_area(tmp_path, slide):
    path = written(tmp_path, "a.geojson", json.dumps(feature(shapely.box(0, 0, 10, 10), "Tumor")))
    bed = read_bed(path, slide)
    assert bed.area.bounds == (1000, 500, 1010, 510)
    write_bed(bed, tmp_path / "b.geojson", slide)
    assert shapely.from_geojson((tmp_path / "b.geojson").read_text()).bounds == (0, 0, 10, 10)


def test_classes_are_never_merged_unasked_but_exclusions_are_cut_out(tmp_path, slide):
    shapes = {"Tumor": (0, 0, 10, 10), "Stroma": (10, 0, 30, 10), "NECROSIS": (0, 0, 5, 2)}
    content = json.dumps([feature(shapely.box(*box), name) for name, box in shapes.items()])
    path = written(tmp_path, "a.json", content)
    with pytest.raises(ClassChoiceError, match=r"Tumor, Stroma.*--class"):
        read_bed(path, slide)
    with pytest.raises(ClassChoiceError, match="no class 'tumour'"):
        read_bed(path, slide, ["tumour"])
    assert read_bed(path, slide, ["tumor"]).area.area == 90
    assert read_bed(path, slide, ["tumor", "stroma"]).area.area == 290


@pytest.mark.parametrize(
    "content",
    [
        KATHER,
        "Y_base,X_base\n0,0\n0,10\n10.5,10\n10.5,0\nY_base,X_base\n0,20\n0,30\n10,30\n",
        KATHER.replace("\n", "\r\n\r\n").upper().encode("utf-8-sig"),
        "Bed, März\n,\n".encode() + KATHER.encode(),
        KATHER.replace(",", ";").replace(".", ","),
        KATHER.replace(",", "\t").replace("\n", "\t\n"),
        "ROI_Name,X_base,Y_base\n0,0,0\n0,10,0\n0,10,10.5\n0,0,10.5\n1,20,0\n1,30,0\n1,30,10\n",
    ],
)
def test_vertex_tables_as_people_save_them(tmp_path, slide, content):
    bed = read_bed(written(tmp_path, "a.CSV", content), slide)
    assert (bed.area.area, bed.area.bounds[:2]) == (155, (1000, 500))


@pytest.mark.parametrize("group", ["negative", "Exclusion", "_2"])
def test_asap_groups_exclude_and_decimal_commas_are_read(tmp_path, slide, group):
    def annotation(name, side):
        corners = [(0, 0), (side, 0), (side, side), (0, side)]
        points = "".join(
            f'<Coordinate Order="{i}" X="{x}" Y="{y}"/>' for i, (x, y) in enumerate(corners)
        )
        return f'<Annotation Type="Polygon" PartOfGroup="{name}">{points}</Annotation>'

    content = (
        f"<ASAP_Annotations>{annotation('_0', '10,5')}{annotation(group, 2)}</ASAP_Annotations>"
    )
    assert (
        read_bed(written(tmp_path, "a.xml", content.encode("utf-16")), slide).area.area
        == 10.5**2 - 4
    )


def test_ndpa_is_placed_by_the_scan_offset(tmp_path, slide):
    circle = (
        '<annotation type="circle"><x>1100000</x><y>-50000</y><radius>10000</radius></annotation>'
    )
    path = written(
        tmp_path, "a.ndpa", f"<annotations><ndpviewstate>{circle}</ndpviewstate></annotations>"
    )
    with pytest.raises(BedError, match="needs the NDPI"):
        read_bed(path, slide)
    slide.properties = {
        "hamamatsu.XOffsetFromSlideCentre": "1000000",
        "hamamatsu.YOffsetFromSlideCentre": "-100000",
        "openslide.mpp-x": "0.25",
        "openslide.mpp-y": "0.25",
    }
    assert read_bed(path, slide).area.bounds == pytest.approx((2360, 1160, 2440, 1240), abs=0.1)


def test_histomics_holes_and_rotation(tmp_path, slide):
    square = [[0, 0, 0], [10, 0, 0], [10, 10, 0], [0, 10, 0]]
    elements = [
        {
            "type": "polyline",
            "closed": True,
            "points": square,
            "holes": [[[1, 1, 0], [3, 1, 0], [3, 3, 0]]],
        },
        {"type": "polyline", "closed": False, "points": [[0, 0, 0], [900, 0, 0], [900, 900, 0]]},
        {
            "type": "rectangle",
            "center": [100, 100, 0],
            "width": 40,
            "height": 2,
            "rotation": np.pi / 2,
        },
    ]
    bed = read_bed(
        written(tmp_path, "a.json", json.dumps([{"annotation": {"elements": elements}}])), slide
    )
    assert bed.area.area == pytest.approx(178)
    assert bed.area.bounds == pytest.approx((0, 0, 101, 120))


@pytest.mark.parametrize(("value", "name"), [(1, "a.png"), (255, "a.png"), (255, "a.jpg")])
def test_a_mask_is_scaled_to_the_slide(tmp_path, slide, value, name):
    mask = np.zeros((200, 400), np.uint8)
    mask[50:150, 101:300] = value
    Image.fromarray(mask).save(tmp_path / name)
    assert read_bed(tmp_path / name, slide).area.bounds == pytest.approx(
        (1010, 500, 3000, 1500), abs=3
    )


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        (np.zeros((200, 400)), "no shape"),
        (np.ones((200, 200)), "another shape"),
        (np.indices((100, 200))[1], "many shades"),
    ],
)
def test_a_bad_mask_names_its_fault(tmp_path, slide, pixels, cause):
    Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "a.png")
    with pytest.raises(BedError, match=cause):
        read_bed(tmp_path / "a.png", slide)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ('{"type": "Point", "coordinates": [1, 2]}', "no shape"),
        ('{"type": "Polygon", "coordinates": [[[0, 0], [NaN, 1], [1, 1]]]}', "not a number"),
        ('{"type": "polygon", "coordinates": []}', "'polygon' is not"),
        ("[" * 100_000, "not a readable"),
        ('<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>', "Entities"),
        ("X_base;Y_base\n1,234;5\n", "line 2 is ambiguous"),
        ("X_base,Y_base\n1,5,2,5\n", "line 2"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_name_their_fault(tmp_path, slide, content, cause):
    with pytest.raises(BedError, match=cause):
        read_bed(written(tmp_path, "a.txt", content), slide)


def test_too_many_polygons_are_refused(tmp_path, slide, monkeypatch):
    monkeypatch.setattr(files, "MAX_POLYGONS", 1)
    with pytest.raises(BedError, match="more than"):
        read_bed(written(tmp_path, "a.csv", KATHER), slide)


@given(
    st.sampled_from(SAMPLES[1:4] + SAMPLES[7:11]),
    st.floats(0, 1),
    st.integers(1, 9),
    st.binary(max_size=4),
)
def test_a_mutated_file_is_read_or_refused_but_never_crashes(
    data, tmp_path, name, place, cut, insert
):
    content = (data / "outlines" / name).read_bytes()
    at = int(place * len(content))
    try:
        outline = read_outline(
            written(tmp_path, "a.txt", content[:at] + insert + content[at + cut :])
        )
    except BedError:
        return
    assert all(shape.area.is_valid and shape.area.area > 0 for shape in outline.shapes)
