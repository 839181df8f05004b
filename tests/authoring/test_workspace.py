import pytest

import stepwire
from stepwire.graph.file import save_document
from support.authoring import Desk
from support.graphs import call, document, finish, include, required, value

PLAIN = document("start-a-done", a=value("private"), done=finish("a"))


@pytest.fixture
def outside(desk):
    """A folder beside the model's, and a link to it from within."""
    (folder := desk.folder.with_name("other")).mkdir()
    save_document(PLAIN, folder / "g.json")
    (folder / "notes.txt").write_text("private")
    (desk.folder / "link").symlink_to(folder)
    (desk.folder / "linked.json").symlink_to(folder / "g.json")
    if not (desk.folder / "link").exists():
        pytest.skip("Wine makes no links.")
    return folder


@pytest.mark.parametrize("name", ["../other/g.json", "link/g.json", "linked.json", "..\\other\\g.json", ".git/g.json"])
def test_no_tool_takes_a_path_outside(desk, outside, name):
    for given in (name, str(outside / "g.json")):
        for tool, argument in (("read", "path"), ("edit", "graph"), ("check", "graph"), ("run", "graph")):
            assert "outside the folder" in desk.refused(tool, **{argument: given})
    assert "outside the folder" in desk.refused("describe", names=["../other/tools.py"])
    assert "link" not in desk.read()


@pytest.mark.parametrize(
    "edit",
    [
        {"settings": {"access": {"folder": ".."}}},
        {"settings": {"access": {"folder": "link"}}},
        {"settings": {"tools": {"t": {"python": "../other/tools.py"}}}},
        {"settings": {"tools": {"mcp": {"python": "../other/tools.py"}}}},
        {"settings": {"tools": {"t": {"python": "shop.py", "data": ["../other"]}}}},
        {"settings": {"tools": {"t": {"graph": "linked.json"}}}},
        {"settings": {"triggers": {"new": {"folder": "~"}}}},
        {"settings": {"triggers": {"new": {"folder": "~\\inbox"}}}},
        {"settings": {"triggers": {"new": {"folder": "../other"}}}},
        {"nodes": [{"id": "sub"} | include("linked.json")]},
        {"nodes": [{"id": "sub"} | include(PLAIN | {"access": {"folder": "../other"}})]},
    ],
)
def test_an_edit_cannot_name_anything_outside(desk, outside, edit):
    assert "outside the folder" in desk.refused("edit", graph="g.json", **edit)


def test_a_graph_that_reaches_outside_can_only_be_mended(desk, outside):
    reader = document("start-a-done", a=call("read_file", {"path": "notes.txt"}), done=finish("a"))
    desk.save(reader | {"access": {"folder": "../other"}}, "inner.json")
    desk.save(document("start-sub-done", sub=include("inner.json"), done=finish("sub")))
    assert '"../other", outside the folder' in desk.refused("run", graph="graph.json")
    assert "1 error" in desk.check(graph="graph.json")
    (desk.folder / "notes.txt").write_text("ours")
    desk.edit(graph="inner.json", settings={"access": {"folder": "."}})
    assert "ours" in desk.run(graph="graph.json")


def test_a_file_input_comes_from_the_folder(desk, outside):
    read = call("read_file", {"path": "{{ paper }}"})
    desk.save(document("start-a-done", {"paper": required("file")}, a=read, done=finish("a")))
    (desk.folder / "ours.txt").write_text("ours")
    assert 'Outputs: {"a": "ours"}' in desk.run(inputs={"paper": "ours.txt"})
    for name in ("link/notes.txt", str(outside / "notes.txt")):
        assert "outside the folder" in desk.refused("run", inputs={"paper": name})
        assert "outside the folder" in desk.refused("rerun", inputs={"paper": name})
    kept = {"name": "a.txt", "media_type": "text/plain", "size": 1, "sha256": "0" * 64}
    assert "Give a file as the path" in desk.refused("run", inputs={"paper": "ours.txt"}, mocks={"a": kept})


def test_runs_of_other_folders_are_not_seen(desk, outside):
    desk.save(PLAIN)
    ours = desk.run().split()[1].rstrip(":")
    theirs = stepwire.run(stepwire.load(outside / "g.json")).run
    assert ours in desk.trace() and theirs[:10] not in desk.read()
    for tool in ("trace", "rerun"):
        assert "no run" in desk.refused(tool, run=theirs)


def test_other_json_files_are_not_overwritten(desk):
    (desk.folder / "package.json").write_text("{}")
    assert "not a Stepwire graph" in desk.refused("edit", graph="package.json", settings={"name": "x"})
    for name in ("shop.py", "a.eval.json"):
        assert "not the name of a graph file" in desk.refused("edit", graph=name)


def test_stepwires_own_data_is_outside_wherever_it_lies(tmp_path, monkeypatch):
    desk = Desk(tmp_path / "work")
    monkeypatch.setenv("STEPWIRE_HOME", str(desk.folder / "home"))
    assert "outside the folder" in desk.refused("read", path="home/settings.json")
    assert "outside the folder" in desk.refused("edit", graph="g.json", settings={"access": {"folder": "."}})
