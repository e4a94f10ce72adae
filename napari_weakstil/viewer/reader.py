"""napari's readers and writers for slides, beds and tiles. Listing them imports nothing heavy."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import napari

    from napari_weakstil.samples.sample import Sample
    from napari_weakstil.slide.base import Slide
    from napari_weakstil.viewer.widgets.panel import Panel

# The name that the Plugins menu gives the dock, so that it finds this panel and opens no second.
_DOCK_NAME = "sTIL score (WeakSTIL)"

_LayerData = list[tuple[Any, ...]]


def get_reader(path: str | list[str]) -> Callable[[str], _LayerData] | None:
    from napari_weakstil.bed.files import is_outline
    from napari_weakstil.study.pairing import is_folder

    if not isinstance(path, str) or is_folder(Path(path)):
        return None
    return _import_outline if is_outline(Path(path)) else _read_slide


def open_panel() -> "Panel | None":
    """The current viewer's panel, if there is a viewer."""
    import napari

    viewer = napari.current_viewer()
    return panel_of(viewer) if viewer else None


def panel_of(viewer: "napari.Viewer") -> "Panel":
    from napari_weakstil.viewer.widgets.panel import Panel

    if _DOCK_NAME not in viewer.window.dock_widgets:
        viewer.window.add_dock_widget(Panel(viewer), name=_DOCK_NAME, area="right")
    return viewer.window.dock_widgets[_DOCK_NAME]


def slide_layers(shown: "Slide | Sample") -> _LayerData:
    import napari

    from napari_weakstil.slide.pyramid import lazy_pyramid
    from napari_weakstil.viewer.layers.placement import slide_layer_data, slide_of

    if viewer := napari.current_viewer():
        viewer.canvas.overlays.scale_bar.visible = True
    return [slide_layer_data(shown, lazy_pyramid(slide_of(shown)))]


def _read_slide(path: str) -> _LayerData:
    from napari_weakstil.slide.opening import open_slide

    return slide_layers(open_slide(path))


def _import_outline(path: str) -> _LayerData:
    if panel := open_panel():
        panel.controller.import_bed(Path(path))
    # napari's word for "read, but there is no layer to add".
    return [(None,)]


def write_geojson(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Save the bed layer as annotations, or the heatmap layer as tiles with measurements."""
    from napari_weakstil.errors import WeakstilError
    from napari_weakstil.storage import with_missing_suffix
    from napari_weakstil.viewer.exports import export_bed, refuse_overwriting
    from napari_weakstil.viewer.layers.placement import CANVAS_KEY

    if CANVAS_KEY not in attributes["metadata"]:
        raise WeakstilError("Only the Tumor bed and sTIL heatmap layers can be saved for QuPath.")
    path = str(with_missing_suffix(path, ".geojson"))
    controller = attributes["metadata"][CANVAS_KEY]().controller
    if "shape_type" in attributes:
        export_bed(controller.state, Path(path))
    elif score := controller.state.score:
        from napari_weakstil.results.files import write_tiles_geojson

        refuse_overwriting(Path(path), controller.state.document.protected_files)
        write_tiles_geojson(score, Path(path))
    else:
        raise WeakstilError("There is no finished score to save. Wait until scoring has ended.")
    return [path]
