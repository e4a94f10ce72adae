from napari_weakstil.storage import with_missing_suffix


def test_a_bare_name_is_completed_but_never_onto_another_file(tmp_path):
    typed = str(tmp_path / "bed")
    assert with_missing_suffix(f"{typed}.json", ".geojson").name == "bed.json"
    assert with_missing_suffix(typed, ".geojson").name == "bed.geojson"
    (tmp_path / "bed.geojson").touch()
    assert with_missing_suffix(typed, ".geojson").name == "bed"
