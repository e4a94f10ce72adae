"""Step 2: drawing, importing and correcting the tumor bed."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QComboBox, QListWidget, QListWidgetItem, QWidget

from napari_weakstil.bed.files import MASK_SUFFIXES, VECTOR_SUFFIXES
from napari_weakstil.bed.outline import Outline
from napari_weakstil.bed.tumor_bed import EXCLUSION_NAMES
from napari_weakstil.errors import WeakstilError
from napari_weakstil.viewer.exports import export_bed, proposed_bed_file
from napari_weakstil.viewer.layers.canvas import Canvas
from napari_weakstil.viewer.state import Role, State
from napari_weakstil.viewer.widgets import parts
from napari_weakstil.viewer.widgets.exclusion_list import ExclusionList

_TOOLS = {
    "add_polygon_lasso": ("Lasso", "Drag around an area (Shift+P)"),
    "add_polygon": ("Polygon", "Click each corner; double-click the last (P)"),
    "add_rectangle": ("Rectangle", "Drag from corner to corner (R)"),
    "add_ellipse": ("Ellipse", "Drag from corner to corner (E)"),
    "pan_zoom": ("Pan", "Drag the slide (Z), or hold the space bar with any tool"),
    "direct": ("Move points", "Drag a point; click a shape and press Delete to remove it (D)"),
    "vertex_insert": ("+", "Click an edge to insert a point (I)"),
    "vertex_remove": ("−", "Click a point to remove it (X)"),
}
_ROLE_TIPS = {
    Role.ADD: "What you draw joins the bed (Q)",
    Role.CUT: "What you draw is cut from the bed (W)",
    Role.EXCLUDE: "What you draw is left out, under the name chosen here (C)",
}


class BedSection(QWidget):
    def __init__(self, canvas: Canvas) -> None:
        super().__init__()
        controller = self._controller = canvas.controller
        self._asked_about: Outline | None = None
        self.tools = {
            tool: parts.button(text, partial(controller.use_tool, tool), tip, checkable=True)
            for tool, (text, tip) in _TOOLS.items()
        }
        for tool in ("vertex_insert", "vertex_remove"):
            self.tools[tool].setFixedWidth(24)
        self.roles = {
            role: parts.button(role, partial(controller.use_role, role), tip, checkable=True)
            for role, tip in _ROLE_TIPS.items()
        }
        self.exclusion_name = QComboBox()
        self.exclusion_name.addItems(EXCLUSION_NAMES)
        self.exclusion_name.textActivated.connect(self._exclude_as)
        self.undo = parts.button("Undo", canvas.undo, "Ctrl+Z")
        self.redo = parts.button("Redo", controller.redo, "Ctrl+Shift+Z")
        self.import_button = parts.button("Import…", self._import, "An outline from another tool")
        self.export_button = parts.button("Export…", self._export, "As GeoJSON for QuPath")
        self.suggest = parts.button(
            "Suggest", controller.runs.suggest_bed, "Draft a bed from the model's tumor map"
        )
        self.whole_tissue = QCheckBox("No bed: score the whole tissue")
        self.whole_tissue.clicked.connect(self._use_whole_tissue)
        self.source = parts.Text(style=parts.QUIET_STYLE)
        self.exclusions = ExclusionList(canvas)

        self.accept = parts.button("Accept as the bed", controller.accept_suggestion)
        self.suggestion = parts.column(
            parts.Text(
                "The yellow outline is the model's draft. It does not count yet.",
                parts.NOTICE_STYLE,
            ),
            parts.row(
                self.accept, parts.button("Discard", partial(controller.update, suggestion=()))
            ),
        )
        self.class_question = parts.Text(style=parts.WARNING_STYLE)
        self.classes = QListWidget(maximumHeight=90)
        self.use_classes = parts.button("Use ticked classes", self._use_classes)
        dismiss = parts.button("Cancel", partial(controller.update, undecided_outline=None))
        self.class_choice = parts.column(
            self.class_question, self.classes, parts.row(self.use_classes, dismiss)
        )
        tools = list(self.tools.values())
        self._editing = parts.column(
            parts.row(*tools[:4]),
            parts.row(*self.roles.values(), self.exclusion_name),
            parts.row(*tools[4:], self.undo, self.redo),
            self.whole_tissue,
        )
        title = parts.heading("2  Tumor bed")
        parts.fill(
            self,
            parts.row(title, self.import_button, self.export_button, self.suggest),
            self.source,
            self.class_choice,
            self.suggestion,
            self._editing,
            self.exclusions,
        )

    def show_state(self, state: State) -> None:
        document = state.document
        self.setEnabled(bool(document))
        may_edit = bool(document and not document.why_bed_is_locked)
        self._editing.setEnabled(may_edit)
        self.import_button.setEnabled(may_edit)
        source = document.sources.bed if document and document.case else ""
        self.source.say(source and f"From {Path(source).name}")
        self.source.setToolTip(parts.plain_tip(source))
        for tool, made in self.tools.items():
            made.setChecked(tool == state.view.tool)
        for role, made in self.roles.items():
            made.setChecked(role is state.view.role and state.view.tool.startswith("add_"))
        self.exclusion_name.setCurrentText(state.view.exclusion_name)
        self.undo.setEnabled(bool(document and document.history.past))
        self.redo.setEnabled(bool(document and document.history.future))
        self.export_button.setEnabled(bool(document and document.bed.is_defined))
        self.suggest.setEnabled(
            bool(may_edit and document and document.has_pixel_size and not state.is_hidden)
        )
        self.whole_tissue.setChecked(bool(document and document.bed.whole_tissue))
        self.suggestion.setVisible(bool(state.shown_suggestion))
        self.exclusions.show_state(state)
        self._ask_about(state.undecided_outline)

    def _ask_about(self, outline: Outline | None) -> None:
        self.class_choice.setVisible(outline is not None)
        if outline and outline is not self._asked_about:
            self.class_question.say(f"Which classes of {outline.path.name} are the tumor bed?")
            self.classes.clear()
            for name in outline.region_classes:
                QListWidgetItem(name, self.classes).setCheckState(Qt.CheckState.Unchecked)
        self._asked_about = outline

    def _use_classes(self) -> None:
        items = (self.classes.item(index) for index in range(self.classes.count()))
        ticked = [item.text() for item in items if item.checkState() == Qt.CheckState.Checked]
        if ticked and self._asked_about:
            self._controller.use_outline(self._asked_about, ticked)

    def _exclude_as(self, name: str) -> None:
        self._controller.look(lambda view: replace(view, exclusion_name=name))
        self._controller.use_role(Role.EXCLUDE)

    def _use_whole_tissue(self, whole_tissue: bool) -> None:
        if document := self._controller.state.document:
            self._controller.edit_bed(replace(document.bed, whole_tissue=whole_tissue))

    def _import(self) -> None:
        if document := self._controller.state.document:
            start, suffixes = document.slide.path.parent, VECTOR_SUFFIXES + MASK_SUFFIXES
            if path := parts.ask_file(self, "Import a tumor bed", start, suffixes):
                self._controller.import_bed(path)

    def _export(self) -> None:
        controller = self._controller
        if document := controller.state.document:
            proposal = proposed_bed_file(document)
            if path := parts.ask_new_file(self, "Export the tumor bed", proposal):
                try:
                    export_bed(controller.state, path)
                    controller.tell(f"Wrote {path}.")
                except WeakstilError as error:
                    controller.fail(str(error))
