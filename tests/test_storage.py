from itertools import count
from pathlib import Path

import pytest

from napari_weakstil.errors import StorageError
from napari_weakstil.storage import with_missing_suffix, writing_together


def test_a_bare_name_is_completed_but_never_onto_another_file(tmp_path):
    typed = str(tmp_path / "bed")
    assert with_missing_suffix(f"{typed}.json", ".geojson").name == "bed.json"
    assert with_missing_suffix(typed, ".geojson").name == "bed.geojson"
    (tmp_path / "bed.geojson").touch()
    assert with_missing_suffix(typed, ".geojson").name == "bed"


@pytest.mark.parametrize("failing_move", [0, 2, 3])
def test_files_that_belong_together_are_replaced_together(tmp_path, monkeypatch, failing_move):
    for name in ("model", "report", "stale"):
        (tmp_path / name).write_text("old")
    move, moves = Path.replace, count()

    def flaky(source, target):
        if next(moves) == failing_move:
            raise PermissionError(13, "It is open in another program")
        return move(source, target)

    def write():
        with writing_together(tmp_path, [tmp_path / "stale"]) as new:
            for name in ("model", "report"):
                (new / name).write_text("new")

    monkeypatch.setattr(Path, "replace", flaky)
    with pytest.raises(StorageError, match="another program"):
        write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"] * 3
    write()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["new"] * 2
