import numpy as np
import pytest

from napari_weakstil.samples.writer import write_slide


@pytest.fixture
def slides(painted_picture, tmp_path):
    """Three slides, quiet in their upper half and inflamed below."""
    for number, name in enumerate("abc"):
        write_slide(tmp_path / f"slides/{name}.tiff", np.roll(painted_picture, 40 * number, 1), 0.5)
    return tmp_path / "slides"
