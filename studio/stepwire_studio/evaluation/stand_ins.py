"""Asks for what stands in for the outside in every case: tools' and nodes' results, and people's answers."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from stepwire.evaluation.adopting import nodes_of
from stepwire.evaluation.mocks import tools_of
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.services.tools.tool import is_pattern
from stepwire_studio import dialogs, widgets
from stepwire_studio.evaluation.case_dialog import answers_form
from stepwire_studio.evaluation.draft import Draft
from stepwire_studio.forms import ValueEditor
from stepwire_studio.forms.base import column, menu_under, small
from stepwire_studio.forms.dialog import FormDialog
from stepwire_studio.forms.rows import MappingEditor

_FIRST_RESULT = "done"


class _Mocks(MappingEditor):
    def __init__(self, draft: Draft) -> None:
        super().__init__(ValueEditor, "mock")
        self._draft = draft

    def add(self) -> None:
        menu_under(self.adder, self._offer)

    def _offer(self, menu: QMenu) -> None:
        graph = self._draft.graph
        named = (name for node in self._draft.program().family_nodes for name in tools_of(node))
        tools = [name for name in dict.fromkeys(named) if not is_pattern(name)]
        nodes = [
            node.path
            for node in nodes_of(graph.data, graph.folder)
            if (kind := kind_of(node.settings.get("type"))).has_result and not kind.role
        ]
        for noun, names in (("tool", tools), ("node", nodes)):
            for name in (name for name in names if name not in self.value):
                menu.addAction(widgets.literal(f"{name}\t{noun}"), partial(self.put, name, _FIRST_RESULT))
        menu.addAction("Another tool", super().add)


async def ask_stand_ins(draft: Draft, unmocked: Sequence[str] = ()) -> bool:
    """A mock is begun for each of the `unmocked` tools."""
    mocks, answers = _Mocks(draft), answers_form(draft, draft.file.answers)
    mocks.set_value(draft.file.mocks | dict.fromkeys(unmocked, _FIRST_RESULT))
    layout = column(body := QWidget(), 8)
    layout.addWidget(widgets.label("MOCKS", "section"))
    layout.addWidget(small("A mocked tool or node does not run. It gives the result that you write here."))
    layout.addWidget(mocks)
    layout.addSpacing(8)
    layout.addWidget(title := widgets.label("PEOPLE'S ANSWERS", "section"))
    layout.addWidget(answers)
    title.setVisible(bool(answers.settings))
    text = "These hold for every case that has none of its own."
    dialog = FormDialog(draft.window, "Mocks and answers", text, body, "Save")
    dialog.resize(560, max(dialog.sizeHint().height() + 60, 420))
    if accepted := bool(await dialogs.show(dialog)):
        draft.set(mocks=mocks.value, answers={node: given for node, given in answers.value.items() if given != ""})
    return accepted
