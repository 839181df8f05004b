"""An agent's hand-offs. Each is a port, with what it is for and whom it leads to."""

from functools import partial
from typing import Any

from stepwire.graph.editing import teams
from stepwire.values.updates import REMOVE, as_dict, with_value
from stepwire_studio.forms import Editor, TextEditor
from stepwire_studio.forms.base import link, small
from stepwire_studio.inspector.ports import PortCards
from stepwire_studio.inspector.subject import Subject


class _HandoffEditor(Editor):
    composite = True

    def __init__(self, subject: Subject) -> None:
        super().__init__(spacing=2)
        self._subject = subject
        self._means = TextEditor("plain", 2, "What it is for, such as: Invoices and refunds", subject, empty=REMOVE)
        self._means.edited.connect(self._changed)
        self._leads_to = small()
        self._add = link("Add an agent for it", partial(subject.attempt, self._add_agent), "account-plus-outline")
        self.hold(self._means)
        for part in (self._leads_to, self._add):
            self.column.addWidget(part)

    def name_for_readers(self, name: str) -> None:
        self._means.name_for_readers(f"{name} means")

    def _changed(self, value: Any, typing: bool) -> None:
        self.commit(with_value(as_dict(self.value), "means", value), typing)

    def show_value(self) -> None:
        handoff, subject = as_dict(self.value), self._subject
        self._means.set_value(handoff.get("means", REMOVE))
        wires = subject.document.graph.outgoing(subject.node)
        targets = [wire.target for wire in wires if wire.port == handoff.get("port")]
        self._leads_to.setText(f"Leads to {', '.join(targets)}.")
        self._leads_to.setVisible(bool(targets))
        self._add.setVisible(not targets)

    def _add_agent(self) -> None:
        document, sender = self._subject.document, self._subject.node
        data, agent = teams.add_agent(document.graph, sender, as_dict(self.value).get("port", ""))
        document.edit(f"Add the agent {agent}", lambda _: data)
        self._subject.tab.reveal(document.address(agent))
        self._subject.focus_wanted.emit("system")
        self._subject.window.notify(f"“{agent}” can hand back to “{sender}”. Write its instructions.", "success")


class HandoffsEditor(PortCards):
    def __init__(self, subject: Subject) -> None:
        super().__init__(subject, partial(_HandoffEditor, subject), "hand-off", "account-arrow-right-outline", "violet")

    def new_name(self) -> str:
        return "specialist"
