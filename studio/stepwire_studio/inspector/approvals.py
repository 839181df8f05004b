"""Which of an agent's calls wait for a person: each call of a tool, or those that pass a test."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtWidgets import QMenu

from stepwire.graph.checks.available import Name
from stepwire.nodes.llm.settings import ARGS
from stepwire.services.tools.tool import allowed
from stepwire.values.updates import REMOVE, as_dict, as_list
from stepwire_studio import widgets
from stepwire_studio.forms import Assist, Editor, TextEditor
from stepwire_studio.forms.base import link, menu_under
from stepwire_studio.forms.form import simplified
from stepwire_studio.forms.rows import ListEditor, Row
from stepwire_studio.inspector.subject import Subject
from stepwire_studio.inspector.tools import ToolName, tools_among


class _ArgumentNames(Assist):
    shares_undo = True


class _RuleEditor(Editor):
    """Its value is a tool's name while there is no test, and else an object."""

    composite = True

    def __init__(self, subject: Subject, among: str) -> None:
        super().__init__(spacing=2)
        self._subject = subject
        self.tool = ToolName(subject, partial(tools_among, subject, among), "Choose a tool", "")
        self._assist = _ArgumentNames(self._names, subject.filters)
        self._when = TextEditor("expression", 1, "Always, or when: args.amount > 100", self._assist, empty=REMOVE)
        self.accessory = self._when.accessory
        for name, editor in (("tool", self.tool), ("when", self._when)):
            editor.edited.connect(partial(self._changed, name))
        self._tests = link("Ask only when…", lambda: menu_under(self._tests, self._when.fill_with_tests), "auto-fix")
        self.hold(self._when)
        self.column.addWidget(self._tests)

    @property
    def _rule(self) -> dict[str, Any]:
        return self.value if isinstance(self.value, dict) else {"tool": self.value}

    def name_for_readers(self, name: str) -> None:
        self.tool.name_for_readers(f"{name} tool")
        self._when.name_for_readers(f"{name} when")

    def _names(self) -> Sequence[Name]:
        """The arguments of the call come before the state."""
        names = {}
        for tool in self._subject.tools().values():
            parameters = simplified(tool.parameters, as_dict(tool.parameters.get("$defs")))
            fields = as_dict(parameters.get("properties")) if allowed(tool.name, [str(self._rule.get("tool"))]) else {}
            for name, field in fields.items():
                kind = field.get("type") if isinstance(field.get("type"), str) else ""
                names[name] = Name(f"{ARGS}.{name}", kind, "argument", tuple(as_list(field.get("enum"))))
        return [*(name for key, name in names.items() if key.isidentifier()), *self._subject.names()]

    def _changed(self, name: str, value: Any, typing: bool) -> None:
        rule = {key: part for key, part in (self._rule | {name: value}).items() if part is not REMOVE}
        self.commit(rule["tool"] if list(rule) == ["tool"] else rule, typing)
        self._tests.setVisible("when" not in rule)

    def show_value(self) -> None:
        self.tool.set_value(self._rule.get("tool", REMOVE))
        self._when.set_value(self._rule.get("when", REMOVE))
        self._tests.setVisible("when" not in self._rule)


class ApprovalsEditor(ListEditor):
    """`among` names the setting whose tools are on offer."""

    def __init__(self, subject: Subject, among: str) -> None:
        super().__init__(partial(_RuleEditor, subject, among), "approval")
        self._options = partial(tools_among, subject, among)

    def arrange(self, row: Row, number: int) -> None:
        assert isinstance(row.editor, _RuleEditor)
        icon = widgets.Glyph("shield-account-outline", "orange", 16)
        row.as_card(row.editor.tool, row.editor.accessory, self.remover(number), icon=icon)

    def add(self) -> None:
        menu_under(self.adder, self._offer)

    def _offer(self, menu: QMenu) -> None:
        for name, about in self._options():
            if name not in as_list(self.value):
                menu.addAction(widgets.literal(name), partial(self.append, name)).setToolTip(widgets.tooltip(about))
