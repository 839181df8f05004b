from support.graphs import call, document


def test_a_secret_that_a_tools_child_prints_is_hidden(project, monkeypatch):
    monkeypatch.setenv("STEPWIRE_SECRET_KEY", "its child")
    graph = project.graph(document("start-a-done", None, {"secrets": ["KEY"]}, a=call("kit.noisy")))
    assert project.command("run", graph, "--json").stderr == "printed by [secret KEY]\n"
