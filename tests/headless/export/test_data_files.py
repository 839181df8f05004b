import json

import pytest

from stepwire import UsageError
from stepwire.headless.export import export_graph
from support.graphs import call, document, required
from support.with_files import FILE, FILES


def test_data_beside_the_tools_folder_and_a_server_run_as_a_module_are_taken(project, tmp_path):
    project.write(
        "tools/kit.py", "def f(top, x): return top / 'price (1).csv', '../data/a.txt', f'say_{x}.txt', f'{x}.md'"
    )
    project.write("graphs/srv/main.py", "from srv import util")
    taken = ["price (1).csv", "data/a.txt", "tools/say_en.txt", "graphs/srv/util.py"]
    for name in [*taken, "data/b.txt", "tools/private.md"]:
        project.write(name, "")
    tools = {"kit": {"python": "../tools/kit.py"}, "own": {"mcp": {"command": "python", "args": ["-m", "srv.main"]}}}
    exported = export_graph(
        project.graph(document("start-done", top={"tools": tools}), "graphs/g.json"), tmp_path / "out"
    )
    taken += ["graphs/g.json", "tools/kit.py", "graphs/srv/main.py"]
    assert (sorted(exported.files), exported.notes) == (sorted(f"graph/{name}" for name in taken), [])


def test_nothing_is_taken_from_the_folder_that_holds_the_project(project, tmp_path):
    project.write("mine/kit.py", "def f(row): return row['taxes'], 'diary.txt'")
    project.write("taxes/2026.txt", "")
    project.write("diary.txt", "")
    graph = document("start-done", top={"tools": {"kit": {"python": "kit.py"}}})
    exported = export_graph(project.graph(graph, "mine/g.json"), tmp_path / "out")
    assert sorted(exported.files) == ["graph/g.json", "graph/kit.py"]


NEIGHBOURS = ("faq.txt", "payroll.csv", "manuals/a.md", "manuals/b.txt", ".env")


def exported_from(project, node, **access):
    for name in NEIGHBOURS:
        project.write(name, "x")
    graph = document("start-a-done", {"name": required("string")}, {"access": {"folder": "."} | access}, a=node)
    exported = export_graph(project.write("g.json", json.dumps(graph)), project.folder.parent / "out")
    return {name.removeprefix("graph/") for name in exported.files} - {"g.json"}, " ".join(exported.notes)


@pytest.mark.parametrize(
    ("node", "taken"),
    [
        (call("read_file", {"path": "faq.txt"}), {"faq.txt"}),
        (call("read_file", {"path": "manuals/{{ name }}"}), {"manuals/a.md", "manuals/b.txt"}),
        (call("search_files", {"query": "payroll.csv", "pattern": "*.md"}), {"manuals/a.md"}),
        (call("write_file", {"path": "payroll.csv", "text": "manuals"}), set()),
    ],
)
def test_from_a_shared_folder_only_what_a_node_names_is_taken(project, node, taken):
    files, notes = exported_from(project, node)
    assert files == taken
    assert "payroll.csv" in notes


@pytest.mark.parametrize(
    "node",
    [
        call("read_file", {"path": "{{ name }}"}),
        call("search_files", {"query": "x"}),
        {"type": "llm", "prompt": "Look", "tools": ["read_file"]},
    ],
)
def test_where_any_file_may_be_read_the_user_lists_them(project, node):
    with pytest.raises(UsageError, match=r"cannot tell which of these 'a' reads: faq.txt, .*access"):
        exported_from(project, node)
    assert exported_from(project, node, data=["faq.txt"])[0] == {"faq.txt"}


def test_a_folder_of_documents_is_taken_whole_until_it_is_a_repository(project):
    search = call("search_files", {"query": "x"})
    assert exported_from(project, search, folder="manuals")[0] == {"manuals/a.md", "manuals/b.txt"}
    project.write("manuals/.git/HEAD", "")
    with pytest.raises(UsageError, match="cannot tell"):
        exported_from(project, search, folder="manuals")


@pytest.mark.parametrize("home", [".", "state"])
def test_stepwires_own_files_are_never_taken(project, monkeypatch, home):
    monkeypatch.setenv("STEPWIRE_HOME", str(project.folder / home))
    own = [f"{home}/{name}" for name in ("runs.sqlite", "runs.sqlite-wal", "store.db", "trust/a.json")]
    own += [f"{home}/{name}" for name in ("sign-ins/a.json", "files/holds.sqlite", f"search/{'a' * 32}.sqlite")]
    for name in [*own, "former/runs.sqlite", "former/store.db", "shop/store.db"]:
        project.write(name, "")
    project.write(f"{home}/settings.json", '{"format": 1}')
    files, notes = exported_from(project, call("list_files"), data=[".", "former", *own[:3]])
    assert files == {*NEIGHBOURS, "kit.py", "shop/store.db"} - {".env"}
    assert "never exported" in notes


def test_what_is_attached_is_taken_and_a_file_input_needs_nothing(project):
    look = {"type": "llm", "model": "openai/gpt-4o", "prompt": "Look", "attach": ["manuals/a.md", "{{ doc }}"]}
    read = call("read_file", {"path": "{{ item }}"}, for_each="{{ docs }}")
    for name in NEIGHBOURS:
        project.write(name, "x")
    graph = document(
        "start-look-read-done", {"doc": FILE, "docs": FILES}, {"access": {"folder": "."}}, look=look, read=read
    )
    exported = export_graph(project.write("g.json", json.dumps(graph)), project.folder.parent / "out")
    assert sorted(exported.files) == ["graph/g.json", "graph/manuals/a.md"]
