"""What few readers need: cut-off, model, device and pixel size."""

from dataclasses import replace
from pathlib import Path

from magicgui.widgets import ComboBox, Container, FloatSpinBox
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QDialog, QTextBrowser, QWidget

from napari_weakstil.errors import WeakstilError
from napari_weakstil.model.catalog import BUNDLED_MODELS, model_path, read_header
from napari_weakstil.study.work import models_folder
from napari_weakstil.viewer import parts
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.widgets.slide_section import PixelSizeField


class SettingsSection(QWidget):
    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self._controller = controller
        self.cutoff = FloatSpinBox(label="High above (%)", min=0, max=100, step=1)
        self.model = ComboBox(label="Model", choices=_known_models())
        self.device = ComboBox(label="Device", choices=["auto", "cpu", "cuda", "mps"])
        self._fields = {"cutoff_percent": self.cutoff, "model": self.model, "device": self.device}
        self.show_state(controller.state)
        for field in self._fields.values():
            field.changed.connect(self._apply)
        self._form = Container(widgets=list(self._fields.values()))
        self._form.margins = (0, 0, 0, 0)
        self.card_button = parts.button(
            "Model card", self._show_card, "Data, accuracy and failures"
        )
        buttons = parts.row(self.card_button, parts.button("Load model…", self._load_model))
        self.fold = parts.folded("Advanced", self._form.native, buttons, PixelSizeField(controller))
        parts.fill(self, self.fold)

    def show_state(self, state: State) -> None:
        self.cutoff.enabled = self.model.enabled = not state.shared_study
        for name, field in self._fields.items():
            value = getattr(state.settings, name)
            with field.changed.blocked():
                if isinstance(field, ComboBox) and value not in field.choices:
                    field.set_choice(_label(value), value)
                if field.value != value:
                    field.value = value

    def _apply(self) -> None:
        cutoff, model, device = self.cutoff.value, self.model.value, self.device.value
        present = self._controller.state.settings
        self._controller.configure(
            replace(present, cutoff_percent=cutoff, model=model, device=device)
        )

    def _load_model(self) -> None:
        if path := parts.ask_file(self, "Load a model", None, [".safetensors"]):
            self._controller.configure(replace(self._controller.state.settings, model=str(path)))

    def _show_card(self) -> None:
        try:
            path = model_path(self._controller.state.model_name)
            card = read_header(path).card
        except WeakstilError as error:
            return self._controller.fail(str(error))
        dialog = QDialog(self, windowTitle=f"Model card: {card.name}")
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        browser = QTextBrowser(openLinks=False)
        text, plots = card.text or card.summary, path.with_suffix(".png")
        if path in BUNDLED_MODELS.values():
            browser.setSearchPaths([str(plots.parent)])
            text += f"\n![Plots]({plots.name})\n"
        browser.setMarkdown(text)
        parts.fill(dialog, browser)
        dialog.resize(960, 640)
        return dialog.show()


def _known_models() -> list[tuple[str, str]]:
    refitted = sorted(models_folder().glob("[!.]*.safetensors"))
    return [(_label(each), each) for each in [*BUNDLED_MODELS, *map(str, refitted)]]


def _label(name_or_path: str) -> str:
    """Every training run calls its file model.safetensors."""
    path = Path(name_or_path)
    return f"{path.parent.name}/{path.stem}" if path.stem == "model" else path.stem
