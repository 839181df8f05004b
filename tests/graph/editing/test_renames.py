import subprocess
import sys

import pytest

import stepwire
from stepwire.graph import registry
from stepwire.graph.editing import renames
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.graph.settings import Settings
from stepwire.values.updates import EditError
from support.graphs import branch, document, value


class Way(Settings):
    name: str = stepwire.setting("", names="port")


class Marked(stepwire.ResultNode):
    one: str = stepwire.setting("", names="port")
    several: list[str] = stepwire.setting([], names="port")
    keyed: dict[str, int] = stepwire.setting({}, names="port")
    ways: list[Way] = stepwire.setting([])


class Unmarked(stepwire.ResultNode):
    text: str = ""
    labels: list[str] = stepwire.setting([])

    def ports(self):
        return (*self.labels, "other")


@pytest.fixture(autouse=True)
def types(monkeypatch):
    monkeypatch.setitem(registry._types, "marked", Marked)
    monkeypatch.setitem(registry._types, "unmarked", Unmarked)


def with_port(node, port="old"):
    return GraphIndex(document(f"start-pick pick:{port}-use", pick=node, use=value("{{ pick == 'old' }}")))


@pytest.mark.parametrize(
    "settings",
    [
        lambda port: {"type": "marked", "one": port},
        lambda port: {"type": "marked", "several": ["a", port]},
        lambda port: {"type": "marked", "keyed": {port: 1}},
        lambda port: {"type": "marked", "ways": [{"name": port}]},
        lambda port: {"type": "unmarked", "text": "old", "labels": [port]},
    ],
)
def test_renaming_a_port_of_a_new_type_keeps_the_graph_whole(settings):
    after = GraphIndex(renames.rename_port(with_port(settings("old")), "pick", "old", "new"))
    assert after.nodes["pick"] == {"id": "pick"} | settings("new")
    assert after.outgoing("pick") == [EdgeId("pick", "new", "use")]
    assert after.nodes["use"]["value"] == "{{ pick == 'new' }}"


@pytest.mark.parametrize(
    ("node", "port"), [(branch(yes="1"), "else"), ({"type": "unmarked"}, "other"), (value(1), "next")]
)
def test_a_port_that_no_setting_names_cannot_be_renamed(node, port):
    with pytest.raises(EditError, match="cannot be renamed"):
        renames.rename_port(with_port(node, port), "pick", port, "new")


def test_retyping_a_port_takes_its_wires_along_but_reordering_does_not():
    graph = with_port({"type": "unmarked", "labels": ["old", "b"]})
    for labels, port in ((["older", "b"], "older"), (["b", "old"], "old"), (["b"], "old")):
        after = GraphIndex(renames.set_setting_and_ports(graph, "pick", "labels", labels))
        assert after.outgoing("pick") == [EdgeId("pick", port, "use")]


@pytest.mark.parametrize("name", ["true", "None", "not", "if", "item"])
def test_a_name_that_templates_read_otherwise_is_refused(name):
    with pytest.raises(EditError, match="Choose another name"):
        renames.rename_node(with_port(value(1), "next"), "pick", name)


def test_editing_loads_no_qt():
    script = """
import importlib, pkgutil, sys, stepwire.graph.editing as editing
for module in pkgutil.iter_modules(editing.__path__, "stepwire.graph.editing."):
    importlib.import_module(module.name)
above = ("PySide6", "stepwire_studio", "stepwire.engine", "stepwire.services")
print([name for name in sys.modules if name.startswith(above)])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
