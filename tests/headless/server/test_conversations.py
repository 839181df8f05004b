import json

from stepwire.conversations import STUDIO, UNNAMED


def delete(server, graph, conversation):
    return server.http.delete(f"/graphs/{graph}/conversations/{conversation}")


def test_a_conversation_goes_with_its_runs_and_memory_and_no_other_does(server):
    gone, kept = (server.post("notes", {"text": "old"}, conversation=name).json() for name in ("a/b c", "kept"))
    other_graph = server.post("fixed", {"message": "hi"}, conversation="a/b c").json()
    assert delete(server, "notes", "a%2Fb%20c").json() == {"runs": 1, "keys": 0, "memories": 1}
    statuses = [server.http.get(f"/runs/{run['run']}").status_code for run in (gone, kept, other_graph)]
    assert statuses == [404, 200, 200]
    assert delete(server, "notes", "a%2Fb%20c").status_code == 404
    assert server.post("notes", {"text": "new"}, conversation="a/b c").json()["outputs"] == {"notes": ["new"]}
    assert server.post("notes", {"text": "new"}, conversation="kept").json()["outputs"] == {"notes": ["new", "old"]}


def test_a_conversation_is_not_deleted_under_a_run(server):
    run = server.post("gate", {"text": "in use"}, conversation="busy", background=True).json()["run"]
    assert delete(server, "gate", "busy").status_code == 409
    server.release("in use")
    server.get(run, wait=True)
    assert delete(server, "gate", "busy").json()["runs"] == 1


def test_only_the_conversations_of_served_graphs_can_be_reached(server):
    (server.folder / "private.json").write_text(json.dumps(server.graphs["fixed"] | {"name": "Private"}))
    run = json.loads(server.command("run", "private.json", "-i", "message=x", "--conversation", "own", "--json").stdout)
    assert [delete(server, graph, "own").status_code for graph in ("private", "fixed")] == [404, 404]
    assert server.command("trace", run["run"]).returncode == 0
    for reserved in (STUDIO, UNNAMED):
        assert delete(server, "notes", reserved).status_code == 422
        assert server.post("notes", {"text": "x"}, conversation=reserved).status_code == 422
