"""Settings whose entries are ports: a condition's cases and a person's choices. Wires follow what is done to them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from stepwire.graph.editing import edits
from stepwire.values.updates import REMOVE, as_dict, as_list, joined_lines, with_value
from stepwire_studio import widgets
from stepwire_studio.forms import Editor, TextEditor
from stepwire_studio.forms.base import link, menu_under, small
from stepwire_studio.forms.rows import ListEditor, MappingEditor, Row
from stepwire_studio.forms.simple import NameField
from stepwire_studio.inspector.subject import Subject


class _NoEditor(Editor):
    """A choice is its name and nothing more."""

    def show_value(self) -> None:
        pass


class PortName(Editor):
    """A setting that is the name of one port."""

    takes = (str,)

    def __init__(self, subject: Subject, default: str | None) -> None:
        super().__init__()
        self._subject, self._default = subject, default
        self._field = NameField(self._rename, "The port's name")
        self.hold(self._field)

    def show_value(self) -> None:
        self._field.show_name(joined_lines(self._default if self.value is REMOVE else self.value))

    def _rename(self, old: str, new: str) -> None:
        if old in self._subject.document.graph.ports(self._subject.node):
            self._subject.document.rename_port(self._subject.node, old, new)
        else:
            self.commit(new)


class NamedPorts(MappingEditor):
    """An object whose keys are ports."""

    def __init__(self, subject: Subject, make: Callable[[], Editor]) -> None:
        super().__init__(make, "port")
        self._subject = subject

    def rename(self, old: str, new: str) -> None:
        self._subject.document.rename_port(self._subject.node, old, new)


class PortsEditor(ListEditor):
    def __init__(self, subject: Subject, make: Callable[[], Editor] = _NoEditor, noun: str = "choice") -> None:
        super().__init__(make, noun, ordered=True)
        self._subject = subject

    def name_of(self, entry: Any) -> str:
        return joined_lines(entry)

    def named(self, entry: Any, name: str) -> Any:
        return name

    def entries(self) -> list[tuple[str, Any]]:
        return [(self.name_of(entry), entry) for entry in as_list(self.value)]

    def name_field(self, number: int) -> NameField:
        return NameField(partial(self._rename, number), f"Port of {self.noun} {number + 1}")

    def arrange(self, row: Row, number: int) -> None:
        row.name = self.name_field(number)
        row.editor.hide()
        row.as_line(self.mover(number), self.remover(number))

    def _rename(self, number: int, old: str, new: str) -> None:
        names = [name for name, _ in self.entries()]
        if old in self._subject.document.graph.ports(self._subject.node) and old and names.count(old) == 1:
            self._subject.document.rename_port(self._subject.node, old, new)
        else:
            self.change(number, self.named(self.value[number], new), False)

    def add(self) -> None:
        taken = {name for name, _ in self.entries()}
        self.append(self.named(self.new_entry(), edits.fresh_name(self.new_name(), taken)))

    def new_name(self) -> str:
        return self.noun

    def new_entry(self) -> Any:
        return None

    def remove(self, number: int) -> None:
        document, node = self._subject.document, self._subject.node
        name, ports = self.entries()[number][0], document.graph.ports(node)
        with document.gesture(f"Remove the {self.noun} {name}"):
            super().remove(number)
            left = document.graph.ports(node)
            wires = [wire for wire in document.graph.outgoing(node) if wire.port == name and name not in left]
            if ports == (name,) and len(left) == 1:  # The last choice has given way to the ordinary port.
                moved = {wire: wire._replace(port=left[0]) for wire in wires}
                document.edit("", lambda graph: edits.with_parts(graph, edges=edits.redirected(graph, moved)))
            elif wires:
                document.remove(edges=wires)


class _Meanings(TextEditor):
    """Each line is one example."""

    def from_text(self, text: str) -> Any:
        return text.split("\n") if "\n" in text else text or REMOVE


class _CaseEditor(Editor):
    composite = True

    def __init__(self, subject: Subject) -> None:
        super().__init__()
        self._subject = subject
        self._when = TextEditor("expression", 1, "When, such as amount > 100", subject, empty=REMOVE, preview=True)
        self._means = _Meanings("plain", 2, "What it is about. More examples, one to a line, sort better.", subject)
        self.accessory = self._when.accessory
        for name, editor in (("when", self._when), ("means", self._means)):
            editor.edited.connect(partial(self._changed, name))
            self.column.addWidget(editor)
        self._tests = link("Choose a test", lambda: menu_under(self._tests, self._when.fill_with_tests), "auto-fix")
        self.column.addWidget(self._tests)
        self.column.setSpacing(2)

    def name_for_readers(self, name: str) -> None:
        self._when.name_for_readers(f"{name} when")
        self._means.name_for_readers(f"{name} means")

    def _changed(self, name: str, value: Any, typing: bool) -> None:
        self.commit(with_value(as_dict(self.value), name, value), typing)

    def show_value(self) -> None:
        by_rule = self._subject.settings.get("by", "rule") == "rule"
        self._when.set_value(as_dict(self.value).get("when", REMOVE))
        self._means.set_value(as_dict(self.value).get("means", REMOVE))
        for part in filter(None, (self._when, self.accessory)):
            part.setVisible(by_rule)
        self._means.setVisible(not by_rule)
        self._tests.setVisible(by_rule)
        self.setFocusProxy(self._when if by_rule else self._means)


class PortCards(PortsEditor):
    """A list of objects that each name a `port`."""

    def __init__(self, subject: Subject, make: Callable[[], Editor], noun: str, icon: str, hue: str) -> None:
        super().__init__(subject, make, noun)
        self._icon = partial(widgets.Glyph, icon, hue, 16)

    def name_of(self, entry: Any) -> str:
        return joined_lines(as_dict(entry).get("port"))

    def named(self, entry: Any, name: str) -> Any:
        return as_dict(entry) | {"port": name}

    def new_entry(self) -> Any:
        return {"port": ""}

    def arrange(self, row: Row, number: int) -> None:
        row.name = self.name_field(number)
        row.as_card(row.name, row.editor.accessory, self.mover(number), self.remover(number), icon=self._icon())


class CasesEditor(PortCards):
    explains_itself = True

    def __init__(self, subject: Subject) -> None:
        super().__init__(subject, partial(_CaseEditor, subject), "case", "arrow-right-circle-outline", "amber")
        self._otherwise = small()
        self.column.insertWidget(0, self._otherwise)

    def show_value(self) -> None:
        super().show_value()
        by_rule = self._subject.settings.get("by", "rule") == "rule"
        rule = "The first that is true" if by_rule else "The one that fits best"
        self._otherwise.setText(f"Each case is a port. {rule} is taken; if none, else.")
