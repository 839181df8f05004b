from stepwire.graph.program import build_program
from stepwire.headless.cli.inputs import with_missing_asked
from support.graphs import document, finish, required
from support.with_files import FILES


def test_inputs_come_from_flags_files_and_standard_input(project):
    state = {"a": required("string"), "b": required("integer"), "c": required("string")}
    graph = project.graph(document("start-done", state, done=finish("a", "b", "c")))
    project.write("c.txt", "\ufefftwo\r\nlines\r\n")
    flags = "--inputs", "-", "-i", "b=2.0", "-f", "c=c.txt", "--json"
    (result,) = project.lines("run", graph, *flags, stdin='{"a": "一", "b": 1}')
    assert result["outputs"] == {"a": "一", "b": 2, "c": "two\nlines"} and type(result["outputs"]["b"]) is int


ASKING = {
    "tone": required("string") | {"choices": ["dry", "warm"], "description": "How to say it."},
    "docs": FILES,
    "times": {"type": "integer", "input": True, "default": 2},
}
NAMES = document("start-done", ASKING, done=finish("tone", names="docs | map(attribute='name') | list"))


def test_files_are_given_by_path_by_folder_and_beside_an_inputs_file(project):
    for name in ("in/b.txt", "in/a.txt", "in/.hidden", "007"):
        project.write(name, name)
    graph = project.graph(NAMES)
    [result] = project.lines("run", graph, "-i", "tone=dry", "-i", "docs=in", "-i", "docs=007", "--json")
    assert result["outputs"]["names"] == ["a.txt", "b.txt", "007"]
    listed = project.write("in/inputs.json", '{"tone": "warm", "docs": ["b.txt"]}'.encode("utf-16"))
    assert project.lines("run", graph, "--inputs", listed, "--json")[0]["outputs"]["names"] == ["b.txt"]


def test_help_lists_the_inputs(project):
    assert project.command("run", project.graph(NAMES), "--help").stdout.endswith(
        '  tone (one of "dry", "warm"; required)\n      How to say it.\n'
        "  docs (paths of files, or a folder; required)\n  times (integer; default 2)\n"
    )


def test_a_missing_input_is_asked_for_until_it_fits(project, monkeypatch):
    answers = iter(["cold", "W", "nowhere", f"'{project.write('a b.txt', 'text')}' "])
    monkeypatch.setattr("builtins.input", answers.__next__)
    inputs = with_missing_asked(build_program(NAMES), {})
    assert (inputs["tone"], inputs["docs"][0]["name"], "times" in inputs) == ("warm", "a b.txt", False)
