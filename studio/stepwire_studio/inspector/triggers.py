"""A graph's triggers: a card for each, with what will come of its settings in plain words."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from time import time
from typing import Any
from urllib.parse import quote

from PySide6.QtCore import Qt, QTimeZone
from PySide6.QtWidgets import QApplication, QMenu

from stepwire.errors import GraphError, Problem, UsageError
from stepwire.graph.checks.available import Name
from stepwire.graph.editing import triggers
from stepwire.graph.trigger_checks import MADE_BY_A_SERVER, watched_folder
from stepwire.graph.triggers import EVENT_NAMES, OWN_SETTINGS, Trigger, TriggerKind, Webhook
from stepwire.graph.validation import validated
from stepwire.home import writing
from stepwire.values.updates import REMOVE, EditError, as_dict, with_value
from stepwire_studio import dialogs, theme, widgets
from stepwire_studio.forms import Assist, Editor, Field, Form, ValueEditor, schema_of
from stepwire_studio.forms.base import Schema, discard, link, menu_under, small, small_button
from stepwire_studio.forms.field import Messages
from stepwire_studio.forms.inputs import input_keys
from stepwire_studio.forms.rows import MappingEditor, Row
from stepwire_studio.forms.simple import Choice, LineEditor, NameField, Picker
from stepwire_studio.forms.suggestions import Suggestion
from stepwire_studio.forms.text import TextEditor
from stepwire_studio.inspector.page import by_setting
from stepwire_studio.inspector.sources import relative
from stepwire_studio.inspector.subject import Subject

HINT = "They start runs by themselves, while the graph is shared or served."

_KINDS: dict[TriggerKind, tuple[str, str]] = {
    "webhook": ("Webhook", "webhook"),
    "cron": ("Schedule", "clock-outline"),
    "folder": ("New files", "folder-search-outline"),
}
_FOLDED = ("missed", "quiet", "concurrency", "when", "conversation", "id", "repeat_window")
_MISSED = [("latest", "Run the latest"), ("all", "Run them all"), ("skip", "Skip them")]
_USUAL_SCHEDULES = (
    *("*/15 * * * *", "0 * * * *", "0 9 * * *", "0 9 * * MON-FRI"),
    *("0 9 * * MON", "0 2 * * *", "0 9 1 * *", "0 18 L * *"),
)
_TIMES_SHOWN = 3


def _webhook_url(subject: Subject, name: str) -> str:
    server, document = subject.served_at(subject.tab) or "http://127.0.0.1:8000", subject.document
    return f"{server}/hooks/{quote(document.path.stem if document.path else 'GRAPH')}/{quote(name)}"


class _InputsEditor(Editor):
    """A field for each of the graph's inputs, and for any other that the trigger names."""

    takes = (dict,)
    composite = True

    def __init__(self, subject: Subject, assist: Assist) -> None:
        super().__init__()
        self._subject, self._assist = subject, assist
        self.fields: dict[str, Field] = {}
        self._none = small("The graph has no inputs to give.")
        self.column.addWidget(self._none)

    def show_value(self) -> None:
        given = as_dict(self.value)
        names = list(dict.fromkeys([*self._subject.document.graph.inputs(), *given]))
        if names != list(self.fields):
            for field in self.fields.values():
                discard(field)
            self.fields = {name: self._field(name) for name in names}
        self._none.setVisible(not names)
        for name, field in self.fields.items():
            field.set_value(given.get(name, REMOVE))

    def _field(self, name: str) -> Field:
        editor = TextEditor("template", 1, "Not given", self._assist, empty=REMOVE)
        field = Field(f"Input “{name}”", editor, assist=self._assist, terse=True)
        field.edited.connect(lambda value, typing: self.commit(with_value(as_dict(self.value), name, value), typing))
        self.column.addWidget(field)
        return field


class _TriggerEditor(Editor):
    takes = (dict,)
    composite = True

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._subject, self.name = subject, ""
        self._kind: TriggerKind | None = None
        self._assist = Assist(self._names, subject.filters)
        self._assist.shares_undo = True
        self.form: Form | Field | None = None
        self.title, self.about = widgets.label(role="strong"), small()
        self.title.setContentsMargins(0, 0, 6, 0)
        self.about.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._copy = link("Copy a sample command", self._copy_command, "content-copy")
        self._secret = link(
            "Set the secret's value…", partial(subject.graph_setting_wanted.emit, "secrets"), "key-variant"
        )
        try_it = link("Try it…", lambda: subject.trial_wanted.emit(self.name), "play-outline")
        self._make = link(
            "Make the folder", lambda: subject.window.commands.call(self._make_folder), "folder-plus-outline"
        )
        self.messages = Messages()
        for part in (self.messages, self.about, self._make, self._secret, self._copy, try_it):
            self.column.addWidget(part)

    def _names(self) -> list[Name]:
        return [Name(name, "", about) for name, about in EVENT_NAMES[self._kind].items()] if self._kind else []

    def show_value(self) -> None:
        if (kind := triggers.kind_of_trigger(self.value)) != self._kind or not self.form:
            discard(self.form)
            self._kind = kind
            self.title.setText(_KINDS[kind][0] if kind else "Trigger")
            if kind:
                self.form = Form(_schema(kind), self._assist, special=self._editor, terse=True)
                self.form.fields["inputs"].label.hide()
            else:
                self.form = Field("Settings", ValueEditor())
            self.form.edited.connect(self._change)
            self.column.insertWidget(0, self.form)
            self.setFocusProxy(self.form)
        value = as_dict(self.value)
        flat = {name: one for name, one in value.items() if name != "webhook"} | as_dict(value.get("webhook"))
        self.form.set_value(flat if kind else self.value)
        self._describe()

    def _change(self, flat: Any, typing: bool) -> None:
        """A webhook's own settings stand in the form beside the others."""
        value = flat
        if self._kind == "webhook":
            value = {"webhook": {name: one for name, one in flat.items() if name in Webhook.model_fields}}
            value |= {name: one for name, one in flat.items() if name not in Webhook.model_fields}
        self.commit(value, typing)
        self._describe()

    def _describe(self) -> None:
        text = ""
        if self._kind == "webhook":
            text = f"While triggers are on, senders POST to\n{_webhook_url(self._subject, self.name)}"
        elif self._kind == "cron" and isinstance(self.value, dict):
            text = _next_times(str(self.value["cron"]), str(self.value.get("timezone", "UTC")))
        widgets.show_text(self.about, text)
        for part in (self._copy, self._secret):
            part.setVisible(self._kind == "webhook")
        self._make.setVisible(any(MADE_BY_A_SERVER in message for _, message in self.messages.findings))

    def show_problems(self, problems: Sequence[Problem]) -> None:
        self.messages.set_findings(by_setting(problems).get("triggers", []))
        self._describe()

    def _make_folder(self) -> None:
        folder = watched_folder(validated(Trigger, self.value), self._subject.document.graph_folder)
        with writing(folder):
            folder.mkdir(exist_ok=True)
        self._subject.files_changed.emit()

    def _editor(self, name: str, schema: Schema) -> Editor | None:
        pick: Callable[..., Editor] = partial(Picker, self._assist)
        match name:
            case "inputs":
                return _InputsEditor(self._subject, self._assist)
            case "secret":
                return pick(lambda: map(Suggestion, map(str, self._subject.document.graph.listed("secrets"))))
            case "cron":
                return pick(_usual_schedules, "Such as 30 8 * * MON-FRI", "")
            case "timezone":
                return pick(_zones, "UTC")
            case "missed":
                return Choice(_MISSED, "latest")
            case "pattern":
                return LineEditor(self._assist, "All, or such as *.pdf, *.jpg")
            case "folder":
                editor = LineEditor(self._assist, "Such as inbox", "")
                choose = partial(self._choose_folder, editor)
                editor.accessory = small_button(
                    "folder-outline", "Choose the folder", lambda: self._subject.window.spawn(choose())
                )
                return editor
        return None

    async def _choose_folder(self, editor: Editor) -> None:
        document = self._subject.document
        if folder := await dialogs.choose_folder(self._subject.window, "The folder to watch", document.graph_folder):
            editor.commit(relative(folder, document))

    def _copy_command(self) -> None:
        from stepwire.runs.triggers.samples import sample_command  # Not needed at launch.

        window, document = self._subject.window, self._subject.document
        try:
            trigger = validated(Trigger, self.value)
        except GraphError as error:
            return window.report(error)
        url = _webhook_url(self._subject, self.name)
        QApplication.clipboard().setText(sample_command(url, trigger, input_keys(document.data)))
        window.notify("Copied a curl command. It reads the secret from the shell's variable.", "success")


def _schema(kind: TriggerKind) -> Schema:
    every = schema_of(Trigger, cron="When")["properties"]
    own = every["webhook"]["properties"] if kind == "webhook" else {name: every[name] for name in OWN_SETTINGS[kind]}
    settings = own | {name: every[name] for name in ("inputs", "when", "conversation")}
    return {"properties": {name: setting | {"x-advanced": name in _FOLDED} for name, setting in settings.items()}}


def _usual_schedules() -> list[Suggestion]:
    from stepwire.graph.schedule import in_words  # Not needed at launch.

    return [Suggestion(cron, in_words(cron)) for cron in _USUAL_SCHEDULES]


def _zones() -> list[Suggestion]:
    from zoneinfo import available_timezones

    return [Suggestion(zone) for zone in sorted(available_timezones())]


def _next_times(cron: str, timezone: str) -> str:
    """Nothing for a schedule that is not valid, which is among the graph's problems."""
    from stepwire.graph.schedule import Schedule

    try:
        schedule = Schedule(cron, timezone)
    except UsageError:
        return ""
    coming = islice(schedule.times_after(time()), _TIMES_SHOWN)
    times = (f"{due:%A} {due.day} {due:%B %Y, %H:%M:%S}".removesuffix(":00") for due in coming)
    return "\n".join([f"{schedule.words}. Next:", *times])


class TriggersEditor(MappingEditor):
    def __init__(self, subject: Subject) -> None:
        super().__init__(partial(_TriggerEditor, subject), "trigger")
        self._subject = subject

    def add(self) -> None:
        menu_under(self.adder, self._offer_kinds)

    def _offer_kinds(self, menu: QMenu) -> None:
        for kind, (text, icon) in _KINDS.items():
            menu.addAction(theme.icon(icon, "muted"), text, partial(self.add_kind, kind))

    def add_kind(self, kind: TriggerKind) -> None:
        zone = bytes(QTimeZone.systemTimeZoneId().data()).decode()
        add = partial(triggers.add_trigger, kind=kind, timezone=zone if _next_times("@daily", zone) else "UTC")
        self._subject.attempt(lambda: self._subject.document.edit("Add a trigger", add))
        self.focus_last()

    def show_problems(self, problems: Sequence[Problem]) -> list[Problem]:
        """Each on its trigger's card. Gives those that belong to none."""
        cards = {
            f"triggers.{row.editor.name}": row.editor for row in self.rows if isinstance(row.editor, _TriggerEditor)
        }
        for setting, card in cards.items():
            card.show_problems([problem for problem in problems if problem.setting == setting])
        return [problem for problem in problems if problem.setting not in cards]

    def arrange(self, row: Row, number: int) -> None:
        assert isinstance(row.editor, _TriggerEditor)
        row.name = NameField(self.rename, "Trigger name")
        row.as_card(row.name, self.remover(number), icon=row.editor.title)

    def show_row(self, row: Row, name: str, value: Any) -> None:
        assert isinstance(row.editor, _TriggerEditor)
        row.editor.name = name
        super().show_row(row, name, value)

    def rename(self, old: str, new: str) -> None:
        if not new.isidentifier():
            raise EditError(f"“{new}” cannot be a name. Use letters, digits and _, and do not begin with a digit.")
        super().rename(old, new)
