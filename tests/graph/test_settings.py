"""The marks on settings, tried on a type that shares no setting's name with a built-in one."""

import pytest

import stepwire
from stepwire.graph import registry
from stepwire.graph.checks import check
from stepwire.graph.editing import paths, renames
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import save_document
from stepwire.graph.settings import Settings, Text, setting
from stepwire.headless.export import export_graph
from stepwire.values.updates import EditError
from support.graphs import document, finish


class Lane(Settings):
    exit: str = setting(..., names="port")
    test: str = setting("true", template="expression")
    tally: str | None = setting(None, names="key")


class Switch(stepwire.ResultNode):
    """Leaves by the first lane that is open."""

    fixed_ports = ("closed",)

    lanes: list[Lane] = setting([])
    spare: Lane | None = setting(None)
    groups: dict[str, list[Lane]] = setting({})
    weights: dict[str, int] = setting({}, names="port")
    overflow: str = setting("full", names="port")
    sign: Text = setting("", template="value")
    mode: str = setting("label")
    subject: str = setting("", names="key", names_when={"mode": ["key"]})
    table: str | None = setting(None, names="file")

    async def run(self, context):
        return next((lane.exit for lane in self.lanes if context.evaluate(lane.test)), "closed")

    def result_is_port(self):
        return True


SWITCH = {
    "type": "switch",
    "lanes": [{"exit": "fast", "test": "speed > 5", "tally": "speed"}],
    "spare": {"exit": "side"},
    "groups": {"night": [{"exit": "dark"}]},
    "weights": {"heavy": 2},
    "sign": ["{% if speed %}", "speed {{ speed }}{% endif %}"],
    "subject": "speed",
}
PORTS = ("fast", "side", "dark", "heavy", "full", "closed")


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(registry._types, "switch", Switch)


def road(**more):
    wires = "start-s " + " ".join(f"s:{port}-done" for port in PORTS)
    return document(wires, {"speed": {"default": 9}}, s=SWITCH | more, done=finish("s", quick="s == 'fast'"))


def test_ports_are_found_at_any_depth_and_in_a_half_finished_node():
    assert Switch.model_validate(SWITCH | {"id": "s"}).ports() == Switch.ports_in(SWITCH) == PORTS
    broken = SWITCH | {"lanes": [7, {"exit": None}, {"exit": "fast", "test": []}], "groups": {"x": 1}, "spare": "?"}
    assert Switch.ports_in(broken) == ("fast", "heavy", "full", "closed")


@pytest.mark.parametrize("port", PORTS[:-1])
def test_renaming_a_port_keeps_the_graph_whole(bench, port):
    graph = renames.rename_port(GraphIndex(road()), "s", port, "new")
    assert GraphIndex(graph).ports("s") == tuple("new" if one == port else one for one in PORTS)
    assert check(graph) == []
    assert bench.outputs(graph) == {"s": "new" if port == "fast" else "fast", "quick": True}


def test_a_fixed_port_cannot_be_renamed():
    with pytest.raises(EditError):
        renames.rename_port(GraphIndex(road()), "s", "closed", "shut")


@pytest.mark.parametrize(("mode", "subject"), [("key", "pace"), ("label", "speed")])
def test_renaming_a_key_reaches_every_setting_that_names_or_reads_it(bench, mode, subject):
    graph = renames.rename_key(GraphIndex(road(mode=mode)), "speed", "pace")
    assert graph["nodes"][1] == SWITCH | {
        "id": "s",
        "mode": mode,
        "subject": subject,
        "lanes": [{"exit": "fast", "test": "pace > 5", "tally": "pace"}],
        "sign": ["{% if pace %}", "speed {{ pace }}{% endif %}"],
    }
    assert bench.outputs(graph)["s"] == "fast"


def test_a_template_inside_a_nested_object_is_checked():
    (problem,) = check(road(spare={"exit": "side", "test": "sped > 1"}))
    assert problem.setting == "spare" and "'sped'" in problem.message


def test_settings_that_do_not_change_stay_the_same_object():
    assert Switch.with_texts_changed(SWITCH, ["port", "value", "key"], lambda text, kind: text) is SWITCH


def test_a_named_file_follows_a_move_and_an_export(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "lanes.txt").write_text("fast")
    graph = road(table="lanes.txt")
    assert paths.rebased(graph, folder, tmp_path)["nodes"][1]["table"] == "project/lanes.txt"
    save_document(graph, folder / "road.json")
    export_graph(folder / "road.json", tmp_path / "out")
    assert [path.read_text() for path in (tmp_path / "out").rglob("lanes.txt")] == ["fast"]
