"""A real napari window, driven by mouse and key events as Qt delivers them."""

import os

import pytest
from qtpy.QtWidgets import QFileDialog

from tests.viewer.window import Window


@pytest.fixture(scope="session", autouse=True)
def napari_defaults(tmp_path_factory):
    os.environ["NAPARI_CONFIG"] = str(tmp_path_factory.mktemp("napari") / "settings.yaml")


@pytest.fixture
def window(qapp):
    opened = Window()
    yield opened
    opened.close()


@pytest.fixture
def choose(monkeypatch):
    """Answer the next file dialog with a path."""

    def answer(path):
        for name in ("getOpenFileName", "getSaveFileName"):
            monkeypatch.setattr(QFileDialog, name, lambda *_: (str(path), ""))
        monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))

    return answer
