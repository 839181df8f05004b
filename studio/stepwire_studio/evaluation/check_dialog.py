"""Turns the evaluation into a check for CI: a bar for each score, and the command to run."""

import math
import shlex

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPushButton, QWidget

from stepwire.errors import UsageError, counted
from stepwire.evaluation.adopting import model_setting, nodes_of
from stepwire.evaluation.file import Variant
from stepwire.evaluation.summary import VariantSummary
from stepwire.evaluation.wording import score_text
from stepwire.settings import default_model
from stepwire.values.updates import EditError
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.forms import Form
from stepwire_studio.forms.base import column, line, small
from stepwire_studio.forms.dialog import FormDialog


def command_for(draft: Draft) -> str:
    """As it is typed at the top of the file's repository, or else in its folder.

    CI has none of this user's settings, so the default model is named if anything relies on it.
    """
    path, nodes = draft.path, nodes_of(draft.graph.data, draft.graph.folder)
    chosen = [node.settings.get(name) for node in nodes if (name := model_setting(node.settings))]
    chosen += [rule.model for rule in draft.file.scores.values() if rule.kind == "judge"]
    model = [] if all(chosen) else ["--model", default_model()]
    top = next((folder for folder in path.parents if (folder / ".git").exists()), path.parent)
    return shlex.join(["stepwire", "eval", path.relative_to(top).as_posix(), *model, "--junit", "evaluation.xml"])


async def ask_check(draft: Draft, latest: VariantSummary | None) -> None:
    """`latest` is how the graph as it is has scored. The low end of an interval is offered, to allow for chance."""

    def bars() -> dict[str, float]:
        if not all(isinstance(bar, int | float) and 0 <= bar <= 100 for bar in form.value.values()):
            raise UsageError("A bar is a number from 0 to 100.")
        if not form.value:
            raise UsageError("Give a bar for at least one score.")
        return {name: round(bar / 100, 6) for name, bar in form.value.items()}

    def copy() -> None:
        QGuiApplication.clipboard().setText(command.text())
        copier.setText("Copied")

    # No one is there to mark in CI.
    if not (scores := [name for name, rule in draft.file.scores.items() if rule.kind != "mark"]):
        raise EditError("A check needs a score that no person has to mark. Add one first.")
    known = {name: one for name, one in latest.scores.items() if one.mean is not None} if latest else {}
    form = Form({"properties": {name: {"type": "number"} for name in scores}})
    for name, field in form.fields.items():
        field.describe(
            f"{name}: at least, in %", f"The graph scores {score_text(known[name])}." if name in known else ""
        )
    offered = {name: math.floor(known[name].low * 100) for name in scores if name in known}
    form.set_value({name: round(bar * 100, 4) for name, bar in draft.file.require.items() if name in scores} or offered)
    others = sum(variant != Variant() for variant in draft.variants.values())
    alone = QCheckBox(f"Check only the graph as it is, and remove {counted(others, 'variant')}")
    alone.setChecked(True)
    command, copier = QLineEdit(command_for(draft), readOnly=True), QPushButton("Copy", autoDefault=False)
    command.setAccessibleName("Command")
    command.setCursorPosition(0)
    command.setFont(theme.mono_font())
    copier.clicked.connect(copy)
    layout = column(body := QWidget(), 10)
    layout.addWidget(form)
    layout.addWidget(alone)
    alone.setVisible(bool(others))
    layout.addWidget(widgets.label("Command", "strong"))
    layout.addLayout(line(command, copier, spacing=6))
    layout.addWidget(small(f"Commit {draft.path.name}, the graph and the cases. The command exits with 1 under a bar."))
    text = "The check fails if any variant scores under a bar."
    dialog = FormDialog(draft.window, "Keep as a check for CI", text, body, "Save and Copy", bars)
    dialog.resize(600, dialog.sizeHint().height())
    if not await dialogs.show(dialog):
        return
    draft.set(require=bars(), variants=None if alone.isChecked() else draft.data.get("variants"))
    copy()
    if not draft.graph.modified or await draft.window.save(draft.tab):  # CI runs the file.
        draft.window.notify(f"Saved {draft.path.name} and the graph, and copied: {command.text()}", "success")
