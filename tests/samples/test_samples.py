import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

from napari_weakstil import score_slide
from napari_weakstil.errors import StorageError
from napari_weakstil.samples.catalog import load_sample
from napari_weakstil.samples.real_tissue import fetch_patches


@pytest.fixture
def serve(monkeypatch):
    """Stand in for the publisher, on loopback."""
    servers = []

    def start(folder):
        monkeypatch.delenv("WEAKSTIL_DATA")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        servers.append(
            ThreadingHTTPServer(
                ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
            )
        )
        threading.Thread(target=servers[-1].serve_forever).start()
        return f"http://127.0.0.1:{servers[-1].server_port}/"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_the_synthetic_slide_heats_up_from_left_to_right(model):
    case = load_sample("synthetic")
    tile_map = score_slide(case.slide, case.bed, model=model).tile_map
    assert np.corrcoef(tile_map.tiles % tile_map.grid.columns, tile_map.tile_percent)[0, 1] > 0.85


def test_patches_are_fetched_with_their_checksums(data, serve):
    local = fetch_patches()
    fetched = fetch_patches(serve(data / "brca-m2c/images"))
    assert all(np.array_equal(*pair) for pair in zip(local, fetched, strict=True))


def test_a_wrong_download_is_refused(data, serve, tmp_path):
    images = list((data / "brca-m2c/images").iterdir())
    for image in images:
        (tmp_path / image.name).symlink_to(min(images))
    with pytest.raises(StorageError, match="WEAKSTIL_DATA"):
        fetch_patches(serve(tmp_path))
