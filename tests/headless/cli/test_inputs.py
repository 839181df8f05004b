from support.graphs import document, finish, required


def test_inputs_come_from_flags_files_and_standard_input(project):
    state = {"a": required("string"), "b": required("integer"), "c": required("string")}
    graph = project.graph(document("start-done", state, done=finish("a", "b", "c")))
    project.write("c.txt", "\ufefftwo\r\nlines\r\n")
    flags = "--inputs", "-", "-i", "b=2.0", "-f", "c=c.txt", "--json"
    (result,) = project.lines("run", graph, *flags, stdin='{"a": "一", "b": 1}')
    assert result["outputs"] == {"a": "一", "b": 2, "c": "two\nlines"} and type(result["outputs"]["b"]) is int
