"""The settings: which model serves graphs, the way to it and its key. A valid change is saved at once."""

import asyncio
import os
from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtWidgets import QDialog, QFrame, QPushButton, QTabWidget, QWidget

from stepwire.errors import GraphError, StepwireError
from stepwire.graph.validation import validated
from stepwire.settings import (
    EMBEDDED_MODEL,
    EMBEDDING_MODEL,
    LOCAL,
    TINY_MODEL,
    Profile,
    UserSettings,
    key_entry,
    load_settings,
    move_key,
    provider_of,
    save_settings,
)
from stepwire.values.updates import REMOVE, as_dict, with_value
from stepwire_studio import theme, widgets
from stepwire_studio.child_process import ask_once
from stepwire_studio.forms import Assist, Editor, Field, Form, schema_of
from stepwire_studio.forms.base import Schema, column, line, small
from stepwire_studio.forms.field import Messages
from stepwire_studio.forms.rows import ListEditor, MappingEditor, Row
from stepwire_studio.forms.scroller import Scroller
from stepwire_studio.forms.simple import LineEditor, NameField, Picker
from stepwire_studio.forms.suggestions import Suggestion
from stepwire_studio.settings.key_field import KeyField
from stepwire_studio.settings.models import model_options
from stepwire_studio.window import MainWindow

_SMALL = (
    "It runs on this machine with no account, and is good for learning Stepwire. It is often wrong, and weak with "
    "tools. For real work, choose a stronger model above: a provider's, with its key, or a free one that Ollama serves."
)
_KEYLESS = (LOCAL, "ollama/", "ollama_chat/")


class _Connection(QWidget):
    """The key of a model or a profile, and a button that tries it."""

    def __init__(self, dialog: "SettingsDialog") -> None:
        super().__init__()
        self._dialog, self._name = dialog, ""
        self._task: asyncio.Task[None] | None = None
        self._label = widgets.label()
        self.key = KeyField(dialog.spawn, "API key")
        self._button = QPushButton(theme.icon("flash-outline", "muted"), "Test", autoDefault=False)
        self._button.clicked.connect(self._toggle)
        self.outcome = small()
        self.outcome.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = column(self, 4)
        layout.addWidget(self._label)
        layout.addWidget(self.key)
        layout.addSpacing(4)
        layout.addLayout(row := line(self._button, self.outcome, grow=1, spacing=10))
        row.setAlignment(self._button, Qt.AlignmentFlag.AlignTop)

    def point_at(self, name: str, profile: dict[str, Any] | None) -> None:
        model = str(profile.get("model", "")) if profile else name
        provider = provider_of(model)
        if name != self._name:
            self._name = name
            self._stop("Sends one short message.")
        needs_key = bool(model) and not model.startswith(_KEYLESS)
        self._label.setText("API key" if profile else f"API key for {provider}")
        for part in (self._label, self.key):
            part.setVisible(needs_key)
        if needs_key:
            variable = (profile or {}).get("key_variable") or f"{provider.upper()}_API_KEY"
            self.key.point_at(key_entry(name if profile else provider), str(variable))

    def _toggle(self) -> None:
        if self._task:
            self._stop("Stopped.")
        else:
            self._task = self._dialog.spawn(self._test())

    def _stop(self, text: str, role: str = "muted") -> None:
        if self._task:
            self._task.cancel()
        self._task = None
        self._button.setText("Test")
        self._say(text, role)

    def _say(self, text: str, role: str = "muted") -> None:
        self.outcome.setText(text)
        widgets.set_role(self.outcome, role)

    async def _test(self) -> None:
        if not self._dialog.save() or not await self.key.store_typed():
            self._stop("Mend what is marked in red first.", "error")
            return
        self._button.setText("Stop")
        self._say("Asking… The first time, it is downloaded." if self._name.startswith(LOCAL) else "Asking…")
        answer = await ask_once("stepwire.services.models.probe", [self._name], {})
        message = str(answer.get("message") or answer.get("error"))[:1000]
        self._stop(f"It works. {message}" if answer.get("ok") else message, "success" if answer.get("ok") else "error")


class _ProfileEditor(Editor):
    composite = True

    def __init__(self, dialog: "SettingsDialog") -> None:
        super().__init__()
        self.name = ""
        schema = schema_of(Profile, api_base="Endpoint", api_version="API version")
        rare = {name: schema["properties"][name] | {"x-advanced": True} for name in ("key_variable", "fallbacks")}
        schema = schema | {"properties": schema["properties"] | rare}
        self._form = Form(schema, special=partial(_model_editor, False), terse=True)
        self._form.edited.connect(self.commit)
        self._connection = _Connection(dialog)
        self._form.add_before_more(self._connection)
        self.hold(self._form)

    def show_value(self) -> None:
        self._form.set_value(self.value)
        self._connection.point_at(self.name, as_dict(self.value))


class _Profiles(MappingEditor):
    def show_row(self, row: Row, name: str, value: Any) -> None:
        assert isinstance(row.editor, _ProfileEditor)
        row.editor.name = name
        super().show_row(row, name, value)


def _model_editor(with_profiles: bool, name: str, schema: Schema) -> Editor | None:
    options: Callable[[], list[Suggestion]] = model_options if with_profiles else partial(model_options, UserSettings())
    match name:
        case "model" if with_profiles:
            return Picker(Assist(), options, "The embedded model")
        case "model":
            return Picker(Assist(), options, "Such as openai/gpt-5-mini", "")
        case "api_base":
            return LineEditor(Assist(), "The provider's own, or such as http://localhost:8000/v1")
        case "embedding_model":
            return LineEditor(Assist(), EMBEDDING_MODEL)
        case "fallbacks":
            return ListEditor(
                partial(Picker, Assist(), model_options, "A model or a profile", ""), "model", ordered=True
            )
    return None


def _following(values: dict[str, Any], old: str, new: str | None) -> dict[str, Any]:
    """The settings, with whatever named a profile now naming it by its new name, or not at all."""
    for field in ("model", "embedding_model"):
        values = with_value(values, field, new or REMOVE) if values.get(field) == old else values

    def with_fallbacks(owner: dict[str, Any]) -> dict[str, Any]:
        names = [new if name == old else name for name in owner.get("fallbacks", ())]
        return owner | {"fallbacks": [name for name in names if name is not None]} if names else owner

    profiles = {name: with_fallbacks(profile) for name, profile in as_dict(values.get("profiles")).items()}
    return with_fallbacks(values) | {"profiles": profiles}


class SettingsDialog(QDialog):
    saved = Signal()

    def __init__(self, window: MainWindow) -> None:
        """Raises if the settings file cannot be read, so that it is never replaced unseen."""
        self._values: dict[str, Any] = load_settings().model_dump(exclude_defaults=True)
        super().__init__(window)
        self._window, self._tasks = window, list[asyncio.Task[None]]()
        self._unsaved = self._warned = False
        self._moving: asyncio.Task[None] | None = None
        self.setWindowTitle("Models and keys")
        self.resize(580, min(500, self.screen().availableSize().height() - 60))
        self._timer = QTimer(self, singleShot=True, interval=300)
        self._timer.timeout.connect(self.save)
        self._faults = Messages()
        done = QPushButton("Done", autoDefault=False)
        widgets.set_role(done, "primary")
        done.clicked.connect(self.reject)
        tabs = QTabWidget()
        tabs.addTab(self._model_page(), "Default model")
        tabs.addTab(self._profiles_page(), "Profiles")
        layout = column(self, 8)
        layout.setContentsMargins(8, 8, 8, 16)
        layout.addWidget(tabs, 1)
        layout.addLayout(foot := line(self._faults, spacing=12))
        foot.addStretch()
        foot.addWidget(done, 0, Qt.AlignmentFlag.AlignBottom)
        foot.setContentsMargins(14, 0, 14, 0)
        self._refresh()

    def _model_page(self) -> QWidget:
        page = Scroller()
        settings = schema_of(UserSettings)["properties"]
        about = "It serves every node that names none. Choose one, or type any LiteLLM name."
        shown = {"model": settings["model"] | {"description": about}}
        shown |= {name: settings[name] | {"x-advanced": True} for name in ("fallbacks", "embedding_model")}
        self._form = Form({"properties": shown}, special=partial(_model_editor, True))
        self._form.changed.connect(self._change)
        self._notice = QFrame()
        widgets.set_role(self._notice, "card")
        notice = column(self._notice, 4)
        notice.setContentsMargins(12, 10, 12, 12)
        title = widgets.label("The embedded model is small", "strong")
        notice.addLayout(line(widgets.Glyph("information-outline", "warning"), title, grow=1, spacing=6))
        notice.addWidget(widgets.label(_SMALL, "muted", wrap=True))
        self._connection = _Connection(self)
        if override := os.environ.get("STEPWIRE_MODEL"):
            self._form.add_before_more(small(f"STEPWIRE_MODEL is set, so runs use {override} instead.", "warning"))
        self._form.add_before_more(self._notice)
        self._form.add_before_more(self._connection)
        page.column.addWidget(self._form)
        return page

    def _profiles_page(self) -> QWidget:
        page = Scroller()
        about = (
            "A profile gives a model a name of your own, with its endpoint, key and prices: for a server of yours, or "
            "a second account. Use that name as the default model or in a node."
        )
        self._profiles = Field("Profiles", _Profiles(partial(_ProfileEditor, self), "profile", {"model": ""}), about)
        self._profiles.edited.connect(partial(self._change, "profiles"))
        page.column.addWidget(self._profiles)
        return page

    def spawn(self, work: Any) -> asyncio.Task[None]:
        self._tasks = [task for task in self._tasks if not task.done()] + [self._window.spawn(work)]
        return self._tasks[-1]

    def _change(self, name: str, value: Any, typing: bool) -> None:
        before = as_dict(self._values.get("profiles"))
        self._values, self._unsaved, self._warned = with_value(self._values, name, value), True, False
        after = as_dict(self._values.get("profiles"))
        for old in before.keys() - after.keys():
            new = next(iter(after.keys() - before.keys()), None)
            self._values = _following(self._values, old, new)
            self._moving = self.spawn(self._move_key(self._moving, old, new, str(before[old].get("model", ""))))
        self._timer.start()
        if not typing:
            self.save()

    async def _move_key(self, earlier: asyncio.Task[None] | None, old: str, new: str | None, model: str) -> None:
        if earlier:
            await asyncio.wait([earlier])
        await asyncio.to_thread(move_key, old, new, model)
        for key in self.findChildren(KeyField):
            key.look_again()

    def _refresh(self) -> None:
        self._form.set_value(self._values)
        self._profiles.set_value(self._values.get("profiles", REMOVE))
        name = str(self._values.get("model") or "").strip() or EMBEDDED_MODEL
        profile = as_dict(self._values.get("profiles")).get(name)
        self._notice.setVisible((profile or {}).get("model", name) in (EMBEDDED_MODEL, TINY_MODEL))
        self._connection.point_at(name, profile)

    def save(self) -> bool:
        self._timer.stop()
        self._refresh()
        if self._unsaved:
            try:
                save_settings(validated(UserSettings, self._values))
            except StepwireError as error:
                faults = [one.message for one in error.problems] if isinstance(error, GraphError) else [str(error)]
                self._faults.set_findings([("error", f"Not saved. {fault}") for fault in faults])
                return False
            self._unsaved = False
            self._faults.set_findings([])
            self.saved.emit()
        return True

    def reject(self) -> None:
        self._window.spawn(self._close())

    async def _close(self) -> None:
        """What cannot be saved holds the dialog open once, so that it is not lost unnoticed."""
        for name in self.findChildren(NameField):
            name.finish()
        if self._moving:
            await asyncio.wait([self._moving])
        keys_stored = [await key.store_typed() for key in self.findChildren(KeyField)]
        if (self.save() and all(keys_stored)) or self._warned:
            for task in self._tasks:
                task.cancel()
            self.accept()
        else:
            self._warned = True
            warning = ("warning", "Something here is not saved. Close again to leave without it.")
            self._faults.set_findings([*self._faults.findings, warning])
