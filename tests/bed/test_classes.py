"""Where tools put a shape's class, and what its words mean."""

import json

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter

from napari_weakstil.bed.class_names import exclusion_name
from napari_weakstil.bed.files import read_outline
from napari_weakstil.bed.outline import ClassChoice
from napari_weakstil.errors import BedError
from napari_weakstil.study.settings import StudySettings

NAMES = {
    "DCIS": [
        "mostly_dcis", "Tumor: DCIS", "in-situ tumor", "Carcinoma in situ", "DCIS with necrosis",
        "InSitu", "high grade DCIS 3", "DCIS excluded",
    ],
    "necrosis": ["Necrosis*", "necrosis not in-situ", "Tumor necrosis", "necrosis_or_debris"],
    "normal lobules": ["healthy glands", "normal_acinus_or_duct", "Benign"],
    "artifact": ["crush artefact", "Tissue fold 2"],
    "other": ["Ignore*", "outside_roi", "to exclude", "tumor to be excluded"],
    None: [
        "non-necrotic", "Non necrotic tumor", "no necrosis", "Tumor without DCIS", "Tumor w/o DCIS",
        "necrosis-free tumor", "Tumor bed (DCIS excluded)", "Invasive + in situ", "Lymph node",
        "tumor with necrosis", "invasive lobular carcinoma", "Tumor (excl. necrosis)", "Region*",
        "tumor-associated stroma", "inflamed stroma", "core biopsy", "stroma around DCIS",
        "Tumor bed excluding necrosis", "not excluded", "Invasive carcinoma",
    ],
}  # fmt: skip
CASES = [(label, name) for name, labels in NAMES.items() for label in labels]


@pytest.mark.parametrize(("label", "name"), CASES)
def test_exclusions_are_known_as_people_write_them(label, name):
    assert exclusion_name(label) == name


@given(st.sampled_from(CASES), st.sampled_from([str.upper, str.lower]), st.integers(0, 99))
def test_letter_case_numbers_and_stars_change_nothing(case, spell, number):
    assert exclusion_name(f" {spell(case[0])} {number}*") == case[1]


def box(x, **properties):
    geometry = shapely.box(x, 0, x + 10, 10).__geo_interface__
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def read(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    return read_outline(tmp_path / name)


def test_nested_objects_are_walked_and_tiles_and_cores_are_no_bed(tmp_path):
    tile = box(0) | {"id": "PathTileObject"}
    inner = [box(0, Class="Tumor", childObjects=[box(5, label={"value": "necrosis"}), tile])]
    core = box(50, object_type="tma_core", childObjects=inner)
    outline = read(tmp_path, "a.geojson", json.dumps([core]))
    assert outline.classes == ["Tumor", "necrosis"]
    assert outline.to_bed()[0].area.area == 50


def test_numbered_names_are_one_class(tmp_path):
    names = "Tumor 1", "tumor_2", "Annotation 7", "8"
    outline = read(tmp_path, "a.geojson", json.dumps([box(0, name=name) for name in names]))
    assert outline.classes == ["Tumor", "(unclassified)"]


def region(x, negative=0, value=""):
    corners = "".join(f'<V X="{x + d}" Y="{d}"/>' for d in (0, 10))
    attributes = f'<Attributes><Attribute Name="1" Value="{value}"/></Attributes>'
    return f'<Region Type="1" NegativeROA="{negative}">{attributes}{corners}</Region>'


def test_a_negative_region_with_nothing_to_cut_in_its_layer_cuts_the_bed(tmp_path):
    named = '<Attributes><Attribute Name="Tumor" Value=""/></Attributes>'
    layers = f"<Annotation>{named}{region(0)}</Annotation><Annotation>{region(6, 1)}</Annotation>"
    bed, used = read(tmp_path, "a.xml", f"<Annotations>{layers}</Annotations>").to_bed()
    assert (bed.area.area, used.bed) == (60, ("Tumor",))


def test_regions_of_one_layer_keep_their_own_classes(tmp_path):
    layer = f'<Annotation Name="A">{region(0, 0, "Tumor")}{region(20, 0, "Node")}</Annotation>'
    outline = read(tmp_path, "a.xml", f"<Annotations>{layer}</Annotations>")
    assert outline.classes == ["A: Tumor", "A: Node"]


def test_letter_case_does_not_split_a_polygon_of_a_table(tmp_path):
    rows = "0,0,Tumor", "10,0,tumor", "10,10,TUMOR.", "0,10,Tumor"
    outline = read(tmp_path, "a.csv", "\n".join(["X_base,Y_base,label", *rows]))
    assert outline.to_bed()[0].area.area == 100
    with pytest.raises(BedError, match="line 6 has another label"):
        read(tmp_path, "a.csv", "\n".join(["X_base,Y_base,label", *rows, "0,5,Tumr"]))


def test_an_unknown_kind_of_napari_shape_is_not_dropped(tmp_path):
    rows = [f"0,{kind},{n},{n % 2},{n // 2}" for n, kind in enumerate(["polygon"] * 3 + ["poly"])]
    with pytest.raises(BedError, match="'poly' is not one of"):
        read(tmp_path, "a.csv", "\n".join(["index,shape-type,vertex-index,axis-0,axis-1", *rows]))


@given(st.sets(st.integers(1, 255), min_size=2, max_size=40))
def test_a_label_mask_has_a_class_for_each_value(tmp_path, values):
    stripes = np.repeat(sorted(values), 8).astype(np.uint8)
    Image.fromarray(np.tile(stripes, (50, 1))).save(tmp_path / "a.png")
    outline = read_outline(tmp_path / "a.png")
    assert outline.classes == [f"value {each}" for each in sorted(values)]
    assert [each.area.area for each in outline.shapes] == pytest.approx([400] * len(values), 0.05)


def test_a_soft_edge_is_no_class_and_colors_of_one_brightness_are_two(tmp_path):
    values = np.zeros((400, 400), np.uint8)
    values[100:200, 100:200] = 255
    Image.fromarray(values).filter(ImageFilter.GaussianBlur(3)).save(tmp_path / "a.png")
    assert read_outline(tmp_path / "a.png").to_bed()[0].area.area == pytest.approx(1e4, 0.01)
    colors = np.zeros((40, 40, 3), np.uint8)
    colors[:20], colors[20:] = (255, 0, 0), (0, 130, 0)
    Image.fromarray(colors).save(tmp_path / "b.png")
    assert read_outline(tmp_path / "b.png").classes == ["color #008200", "color #ff0000"]


def test_a_study_remembers_each_role_and_a_later_choice_replaces_it(tmp_path):
    shapes = [box(0, group="Tumor"), box(5, group="Fat"), box(0, group="Benign")]
    outline = read(tmp_path, "a.geojson", json.dumps(shapes))
    settings = StudySettings()
    for choice, area in (
        (ClassChoice(("Tumor",), ("Fat",), ("Benign",)), 50),
        (ClassChoice(("Tumor", "Fat"), (), ("Benign",)), 150),
    ):
        settings = StudySettings(**settings.classes_after(choice))
        assert outline.to_bed(settings.choice(outline, ClassChoice()))[0].area.area == area
