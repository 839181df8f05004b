"""Turns the evaluation into a check for CI: a bar for each score, and the command to run."""

import asyncio
import math
import shlex
from pathlib import Path

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QCheckBox, QLineEdit, QPushButton, QWidget

from stepwire.errors import UsageError, counted
from stepwire.evaluation.ci_settings import CiSettings, ci_settings
from stepwire.evaluation.file import SUFFIX, Variant
from stepwire.evaluation.summary import VariantSummary
from stepwire.evaluation.wording import score_text
from stepwire.settings import save_settings
from stepwire.values.updates import EditError
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.forms import Form
from stepwire_studio.forms.base import column, line, small
from stepwire_studio.forms.dialog import FormDialog


def _settings_file(draft: Draft) -> Path:
    return draft.path.with_name(f"{draft.path.name.removesuffix(SUFFIX)}.models.json")


def _command(draft: Draft, needed: CiSettings) -> str:
    """As it is typed at the top of the file's repository, or else in its folder."""
    top = next((folder for folder in draft.path.parents if (folder / ".git").exists()), draft.path.parent)
    file, settings = (path.relative_to(top).as_posix() for path in (draft.path, _settings_file(draft)))
    default = ["--model", needed.settings.model] if needed.settings.model else []
    models = ["--settings", settings] if needed.need_a_file else default
    return shlex.join(["stepwire", "eval", file, *models, "--junit", "evaluation.xml"])


def _what_ci_needs(draft: Draft, needed: CiSettings) -> str:
    sentences = [f"Commit {draft.path.name}, the graph and the cases."]
    if needed.need_a_file:
        sentences.append(f"Also commit {_settings_file(draft).name}, which gets your models' addresses, and no keys.")
    if needed.key_variables:
        sentences.append(f"In CI, set {' and '.join(needed.key_variables)} as a secret.")
    return " ".join([*sentences, "The command exits with 1 under a bar."])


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

    def show_needs() -> None:
        command.setText(_command(draft, needs[alone.isChecked()]))
        command.setCursorPosition(0)
        advice.setText(_what_ci_needs(draft, needs[alone.isChecked()]))

    # No one is there to mark in CI.
    if not (scores := [name for name, rule in draft.file.scores.items() if rule.kind != "mark"]):
        raise EditError("A check needs a score that no person has to mark. Add one first.")
    files = {False: draft.file, True: draft.file.model_copy(update={"variants": {}})}
    needs = {is_alone: await asyncio.to_thread(ci_settings, file, draft.program()) for is_alone, file in files.items()}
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
    command, copier = QLineEdit(readOnly=True), QPushButton("Copy", autoDefault=False)
    command.setAccessibleName("Command")
    command.setFont(theme.mono_font())
    copier.clicked.connect(copy)
    layout = column(body := QWidget(), 10)
    layout.addWidget(form)
    layout.addWidget(alone)
    alone.setVisible(bool(others))
    layout.addWidget(widgets.label("Command", "strong"))
    layout.addLayout(line(command, copier, spacing=6))
    layout.addWidget(advice := small())
    alone.toggled.connect(show_needs)
    show_needs()
    text = "The check fails if any variant scores under a bar."
    dialog = FormDialog(draft.window, "Keep as a check for CI", text, body, "Save and Copy", bars)
    dialog.resize(760, dialog.sizeHint().height())
    if not await dialogs.show(dialog):
        return
    draft.set(require=bars(), variants=None if alone.isChecked() else draft.data.get("variants"))
    if (needed := needs[alone.isChecked()]).need_a_file:
        save_settings(needed.settings, _settings_file(draft))
    copy()
    if not draft.graph.modified or await draft.window.save(draft.tab):  # CI runs the file.
        draft.window.notify(f"Saved {draft.path.name} and the graph, and copied: {command.text()}", "success")
