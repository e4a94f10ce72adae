"""Step 2: drawing, importing and correcting the tumor bed."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import napari
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QComboBox, QMenu, QSpinBox, QWidget

from napari_weakstil.bed.correction import Claim
from napari_weakstil.bed.files import MASK_SUFFIXES, VECTOR_SUFFIXES
from napari_weakstil.bed.formats.packed import PACKED_SUFFIXES
from napari_weakstil.bed.tumor_bed import EXCLUSION_NAMES
from napari_weakstil.errors import WeakstilError
from napari_weakstil.viewer import parts
from napari_weakstil.viewer.controller import Controller
from napari_weakstil.viewer.correcting import Correcting
from napari_weakstil.viewer.exports import export_bed, proposed_bed_file
from napari_weakstil.viewer.layers.foreign import foreign_layers, outline_reader
from napari_weakstil.viewer.stage.keys import ROLE_KEYS, TOOL_KEYS
from napari_weakstil.viewer.stage.pointer import Pointer
from napari_weakstil.viewer.state import State
from napari_weakstil.viewer.tools import Role, Tool
from napari_weakstil.viewer.wording import TOOL_HELP

_TOOL_NAMES = {
    Tool.LASSO: "Lasso", Tool.POLYGON: "Polygon", Tool.RECTANGLE: "Box", Tool.ELLIPSE: "Oval",
    Tool.BRUSH: "Brush", Tool.ERASER: "Eraser", Tool.PAN: "Pan", Tool.MOVE_POINTS: "Move points",
    Tool.INSERT_POINT: "+", Tool.REMOVE_POINT: "−",
}  # fmt: skip
_ROLE_TIPS = {
    Role.ADD: "What you draw joins the bed",
    Role.CUT: "What you draw is cut from the bed",
    Role.EXCLUDE: "What you draw is left out, under the name chosen here",
    Role.CORRECT: "Paint over what the model has wrong, and say here what it is",
}


class BedSection(QWidget):
    def __init__(
        self,
        viewer: napari.Viewer,
        controller: Controller,
        pointer: Pointer,
        correcting: Correcting,
    ) -> None:
        super().__init__()
        self._viewer, self._controller = viewer, controller
        self.tools = {
            tool: parts.button(
                text,
                partial(controller.use_tool, tool),
                f"{TOOL_HELP[tool]} ({TOOL_KEYS[tool]})",
                True,
            )
            for tool, text in _TOOL_NAMES.items()
        }
        for tool in (Tool.INSERT_POINT, Tool.REMOVE_POINT):
            self.tools[tool].setFixedWidth(24)
        self.roles = {
            role: parts.button(
                role, partial(controller.use_role, role), f"{tip} ({ROLE_KEYS[role]})", True
            )
            for role, tip in _ROLE_TIPS.items()
        }
        self.exclusion_name, self.claim = QComboBox(), QComboBox()
        self.exclusion_name.addItems(EXCLUSION_NAMES)
        self.exclusion_name.textActivated.connect(self._exclude_as)
        self.claim.addItems(list(Claim))
        self.claim.textActivated.connect(self._correct_as)
        self.own_percent = QSpinBox(
            maximum=100, suffix="%", toolTip="Your own sTIL% for what you paint"
        )
        self.own_percent.setButtonSymbols(QSpinBox.ButtonSymbols.NoButtons)
        self.own_percent.setStyleSheet("min-width: 0; padding: 1px 2px;")
        self.own_percent.setFixedWidth(46)
        self.own_percent.valueChanged.connect(
            lambda value: controller.change_pen(lambda pen: replace(pen, own_percent=value))
        )
        self.own_percent.editingFinished.connect(self.own_percent.clearFocus)
        self.similar = parts.button(
            "Find similar", correcting.find_similar, "To your last marks (F)"
        )
        self.undo = parts.button("Undo", pointer.undo, "Ctrl+Z")
        self.redo = parts.button("Redo", controller.redo, "Ctrl+Shift+Z")
        self.import_button = parts.button(
            "Import…", self._import, "From a file, or from your own layer"
        )
        self.export_button = parts.button("Export…", self._export, "As GeoJSON for QuPath")
        self.suggest = parts.button(
            "Suggest", controller.runs.suggest_bed, "Draft a bed from the model's tumor map"
        )
        self.whole_tissue = QCheckBox("Whole tissue", toolTip="Score all tissue, with no bed")
        self.whole_tissue.clicked.connect(self._use_whole_tissue)
        self.source = parts.Line(parts.QUIET_STYLE)
        tools, roles = list(self.tools.values()), list(self.roles.values())
        last_row = parts.row(self.whole_tissue, self.source)
        last_row.layout().setStretch(1, 1)
        parts.fill(
            self,
            parts.row(
                parts.heading("2  Tumor bed"), self.import_button, self.export_button, self.suggest
            ),
            parts.row(*tools[:6]),
            parts.row(*tools[6:], self.undo, self.redo),
            parts.row(*roles[:3], self.exclusion_name),
            parts.row(roles[3], self.claim, self.own_percent, self.similar),
            last_row,
        )

    def show_state(self, state: State) -> None:
        document, pen = state.document, state.pen
        self.setEnabled(bool(document))
        may_edit = bool(document and not document.why_bed_is_locked)
        may_correct = bool(document and not document.why_locked and not state.is_hidden)
        for tool, made in self.tools.items():
            made.setChecked(tool is pen.tool)
            made.setEnabled(may_edit or tool is Tool.PAN or (tool.draws and may_correct))
        for role, made in self.roles.items():
            made.setChecked(role is pen.role and pen.tool.draws)
            made.setEnabled(may_correct if role is Role.CORRECT else may_edit)
        for each in (self.exclusion_name, self.import_button, self.whole_tissue):
            each.setEnabled(may_edit)
        self.exclusion_name.setCurrentText(pen.exclusion_name)
        self.claim.setCurrentText(pen.claim)
        self.claim.setEnabled(may_correct)
        self.own_percent.setEnabled(may_correct and pen.claim is Claim.OWN_SCORE)
        if self.own_percent.value() != pen.own_percent:
            self.own_percent.setValue(round(pen.own_percent))
        self.similar.setEnabled(bool(may_correct and state.score and state.score.uncorrected))
        self.undo.setEnabled(bool(document and document.history.past))
        self.redo.setEnabled(bool(document and document.history.future))
        self.export_button.setEnabled(bool(document and document.bed.is_defined))
        self.suggest.setEnabled(
            bool(may_edit and may_correct and document and document.has_pixel_size)
        )
        self.whole_tissue.setChecked(bool(document and document.bed.whole_tissue))
        source = document.sources.bed if document and document.case else ""
        self.source.say(source and f"From {Path(source).name}", source)

    def _exclude_as(self, name: str) -> None:
        self._controller.change_pen(lambda pen: replace(pen, exclusion_name=name))
        self._controller.use_role(Role.EXCLUDE)

    def _correct_as(self, claim: str) -> None:
        self._controller.change_pen(lambda pen: replace(pen, claim=Claim(claim)))
        self._controller.use_role(Role.CORRECT)

    def _use_whole_tissue(self, whole_tissue: bool) -> None:
        if document := self._controller.state.document:
            self._controller.edit_bed(replace(document.bed, whole_tissue=whole_tissue))

    def _import(self) -> None:
        document, layers = self._controller.state.document, foreign_layers(self._viewer)
        if not document or not layers:
            return self._import_file()
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.addAction("From a file…").triggered.connect(self._import_file)
        for layer in layers:
            menu.addAction(f"From the layer {layer.name.replace('&', '&&')}").triggered.connect(
                lambda _=False, layer=layer: self._controller.import_from(
                    Path(layer.name), outline_reader(layer, document.slide)
                )
            )
        return menu.popup(self.import_button.mapToGlobal(self.import_button.rect().bottomLeft()))

    def _import_file(self) -> None:
        if document := self._controller.state.document:
            start, suffixes = (
                document.slide.path.parent,
                VECTOR_SUFFIXES + PACKED_SUFFIXES + MASK_SUFFIXES,
            )
            if path := parts.ask_file(self, "Import a tumor bed", start, suffixes):
                self._controller.import_bed(path)

    def _export(self) -> None:
        controller = self._controller
        document = controller.state.document
        if document and (
            path := parts.ask_new_file(self, "Export the tumor bed", proposed_bed_file(document))
        ):
            try:
                export_bed(controller.state, path)
                controller.tell(f"Wrote {path}.")
            except WeakstilError as error:
                controller.fail(str(error))
