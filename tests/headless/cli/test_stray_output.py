from support.graphs import call, document


def test_a_secret_that_a_tools_child_prints_is_hidden(project, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "its child")
    graph = project.graph(document("start-a-done", None, {"secrets": ["KEY"]}, a=call("kit.noisy")))
    assert project.command("run", graph, "--json").stderr == "printed by [secret KEY]\n"


def test_a_secret_printed_at_exit_is_hidden_in_a_run_and_a_live_test(project, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "hush-hush")
    project.write("late.py", "import atexit\ndef use(key: str):\n    atexit.register(print, key)\n")
    top = {"secrets": ["KEY"], "tools": {"late": {"python": "late.py"}}}
    graph = project.graph(document("start-a-done", None, top, a=call("late.use", {"key": "{{ secrets.KEY }}"})))
    assert project.command("run", graph).stderr == "[secret KEY]\n"
    project.command("save-test", "last")
    assert project.command("test", "--live", "--allow-effects").stderr == "[secret KEY]\n"
