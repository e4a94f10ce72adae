import inspect
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from napari_weakstil.model.file import load_model
from napari_weakstil.model.points import Nucleus
from napari_weakstil.recipe.datasets import load_patches
from napari_weakstil.samples.real_tissue import mosaic
from napari_weakstil.samples.writer import write_slide

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

_PROCESS_WORDS = "subprocess.", "--workers", "--scheduler"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        starts_process = any(word in inspect.getsource(item.function) for word in _PROCESS_WORDS)
        needs_more = {"data", "qapp"} & set(item.fixturenames) or item.get_closest_marker("network")
        if not (needs_more or starts_process or item.path.parent.name == "viewer"):
            item.add_marker("quick")


@pytest.fixture(autouse=True)
def private_folders(tmp_path_factory, monkeypatch):
    """No test sees the user's cache or work, or another test's."""
    monkeypatch.setattr("napari_weakstil.advice.given", [])
    for name in ("WEAKSTIL_CACHE", "WEAKSTIL_WORK"):
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("WEAKSTIL_DATA")
    if not folder or not Path(folder).is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs real data in WEAKSTIL_DATA")
    return Path(folder)


@pytest.fixture(scope="session")
def cases(data):
    """Inputs on which 0.1.0 is wrong."""
    return data.parent / "cases"


@pytest.fixture(scope="session")
def model():
    return load_model()


@pytest.fixture(scope="session")
def patches(data):
    return load_patches(data / "brca-m2c")


@pytest.fixture(scope="session")
def inflamed(patches):
    """The patches with most lymphocytes, the densest first."""
    return sorted(patches, key=lambda patch: -patch.density_per_mm2(Nucleus.LYMPHOCYTE))[:12]


@pytest.fixture(scope="session")
def solid_tumor(patches):
    """Patches with hardly a lymphocyte, those with most tumor cells first."""
    cold = [patch for patch in patches if patch.density_per_mm2(Nucleus.LYMPHOCYTE) < 100]
    return sorted(cold, key=lambda patch: -patch.density_per_mm2(Nucleus.TUMOR))[:12]


@pytest.fixture(scope="session")
def tissue_picture(inflamed, solid_tumor):
    """4 × 3 tiles of real tissue at 0.5 µm/px, inflamed on the left, in one tile of glass."""
    rows = [inflamed[i : i + 2] + solid_tumor[i : i + 2] for i in (0, 2, 4)]
    picture = mosaic([patch.pixels for row in rows for patch in row], columns=4)
    picture.flags.writeable = False
    return picture


@pytest.fixture(scope="session")
def tissue_slide(tissue_picture, tmp_path_factory):
    return write_slide(tmp_path_factory.mktemp("slides") / "breast.tiff", tissue_picture, 0.5)


@pytest.fixture(scope="session")
def painted_picture():
    """3 × 2 tiles of generated tissue at 0.5 µm/px, for tests that need no real data."""
    from napari_weakstil.samples.painter import paint
    from napari_weakstil.samples.scenes import training_bags

    picture = paint(training_bags(np.array([500.0, 5000.0]), tiles_per_bag=3), seed=0)
    picture.flags.writeable = False
    return picture


@pytest.fixture
def painted_slide(painted_picture, tmp_path):
    return write_slide(tmp_path / "painted.tiff", painted_picture, 0.5)
