"""The settings that name a key of the state: where a result goes, and where a chat's history is kept."""

from functools import partial

from stepwire.graph.editing import remembering, teams
from stepwire.values.updates import as_dict
from stepwire_studio.forms.base import link, small
from stepwire_studio.forms.simple import Picker
from stepwire_studio.forms.suggestions import Suggestion
from stepwire_studio.inspector.subject import Subject


class ResultKey(Picker):
    composite = True
    explains_itself = True

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject, self._keys)
        self._subject = subject
        self._hint = small()
        self.column.setSpacing(4)
        self.column.addWidget(self._hint)

    def _keys(self) -> list[Suggestion]:
        graph = self._subject.document.graph
        declared = {name: str(as_dict(key).get("merge", "declared")) for name, key in graph.mapped("state").items()}
        others = {
            key: f"also from {name}" for name, node in graph.nodes.items() if isinstance(key := node.get("output"), str)
        }
        return [Suggestion(*pair) for pair in (others | declared).items() if pair[0] != self.value]

    def show_value(self) -> None:
        super().show_value()
        self.field.setPlaceholderText(self._subject.node)
        self._hint.setText("Later nodes read it as {{ " + (self.field.text() or self._subject.node) + " }}.")


def _histories(subject: Subject) -> list[Suggestion]:
    state = subject.document.graph.mapped("state")
    return [Suggestion(name) for name, key in state.items() if as_dict(key).get("merge") == "append"]


class ReadHistory(Picker):
    """For a node that reads the chat which other nodes record."""

    composite = True
    explains_itself = True

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject, partial(_histories, subject), "None: each text is sorted by itself")
        self._subject = subject
        self._read = link("Read the conversation", lambda: self.pick(self._recorded()[0]), "forum-outline")
        self._hint = small()
        self.column.setSpacing(4)
        for part in (self._read, self._hint):
            self.column.addWidget(part)

    def _recorded(self) -> list[str]:
        graph = self._subject.document.graph
        return [name for name, _ in _histories(self._subject) if remembering.recorders(graph, name)]

    def show_value(self) -> None:
        super().show_value()
        is_set, recorded = bool(self.field.text()), self._recorded()
        self._read.setVisible(bool(recorded) and not is_set)
        first = "" if is_set or recorded else " First press Remember the conversation on an LLM node."
        self._hint.setText(f"With a history, “and the second one?” is sorted by what it follows.{first}")


class HistoryKey(Picker):
    """For a node that remembers the chat."""

    composite = True
    explains_itself = True

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject, partial(_histories, subject), "None: each call starts afresh")
        self._subject = subject
        self._start = link("Remember the conversation", lambda: self.pick(self.field.text()), "forum-outline")
        self.column.setSpacing(4)
        self.column.addWidget(self._start)

    def pick(self, name: str) -> None:
        self._subject.attempt(partial(self._remember, name))

    def _remember(self, history: str) -> None:
        document, node = self._subject.document, self._subject.node
        before = document.graph
        document.edit("Remember the conversation", lambda graph: teams.remember(graph, node, history))
        history = self.field.text()
        recorders = remembering.recorders(document.graph, history)
        readers = [name for name in (*remembering.recorders(before, history), node) if name not in recorders]
        if recorders and readers:
            text = f"A turn is stored once, so “{readers[0]}” only reads the history. Record is under More settings."
            self._subject.window.notify(text, "success")

    def show_value(self) -> None:
        super().show_value()
        graph, history = self._subject.document.graph, self.field.text()
        declared = graph.declaration(history)
        is_never_added_to = declared.get("scope") == "conversation" and not remembering.recorders(graph, history)
        self._start.setVisible(history not in graph.mapped("state") or is_never_added_to)
