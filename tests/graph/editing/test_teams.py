import json
from pathlib import Path

import pytest

from stepwire.graph.checks import check
from stepwire.graph.editing import nesting, paths, renames, teams, wiring
from stepwire.graph.editing.collapse import collapse
from stepwire.graph.editing.expand import expand
from stepwire.graph.editing.index import EdgeId, GraphIndex
from stepwire.values.updates import EditError
from support.asking import asking
from support.graphs import call, document, finish, required
from support.scripted_server import use
from support.teams import agent, speakers, team

ASKED = {"message": "Is invoice 7 paid?"}


def lone_desk(**nodes):
    desk = agent("billing", "technical", system="desk", history=None, output=None)
    return GraphIndex(
        document("start-desk-done", {"message": required("string")}, desk=desk, done=finish("desk"), **nodes)
    )


def test_added_agents_answer_in_the_desks_place_hand_back_and_share_its_history(bench, serve):
    graph = lone_desk()
    for port in ("billing", "technical"):
        graph = GraphIndex(teams.add_agent(graph, "desk", port)[0])
    data = teams.remember(graph, "technical")
    assert check(data) == [] and not any("record" in node for node in data["nodes"])
    server = serve(use("billing"), use("back"), use("technical"), "Restart it.", "Hello.")
    assert bench.outputs(data, ASKED, conversation="ann") == {"desk": "Restart it."}
    bench.run(data, {"message": "Thanks"}, conversation="ann")
    sent = json.dumps(server.requests[-1])
    assert sent.count("invoice 7") == 1 and "Restart it." in sent


def test_a_node_that_is_wired_to_a_hand_off_joins_the_team():
    graph = lone_desk(new={"type": "llm", "prompt": "Say hello in one sentence."})
    new = GraphIndex(wiring.connect(graph, EdgeId("desk", "billing", "new"))).nodes["new"]
    assert (new["prompt"], new["output"]) == ("{{ message }}", "desk")


def test_a_wire_follows_a_renamed_hand_off():
    graph = GraphIndex(renames.rename_port(GraphIndex(team()), "desk", "billing", "money"))
    assert EdgeId("desk", "money", "billing") in graph.edges and check(graph.data) == []


def test_a_whole_team_is_collapsed_and_expanded_but_not_a_part(bench, serve):
    graph = team()
    graph["nodes"][-1] |= finish("reply")
    with pytest.raises(EditError, match="Select the whole team"):
        collapse(GraphIndex(graph), ["billing"])
    collapsed, group = collapse(GraphIndex(graph), ["desk", "billing", "technical"])
    for data in (collapsed, expand(GraphIndex(collapsed), group, Path.cwd())[0]):
        server = serve(use("billing"), "Paid.")
        assert bench.outputs(data, ASKED) == {"reply": "Paid."} and speakers(server) == ["desk", "billing"]


BOSS = asking(
    top={"tools": {"tool": {"graph": "work.json"}}}, tools=["tool"], approve=[{"tool": "tool", "when": "true"}]
)


def test_a_graph_tool_is_followed_by_a_rename_a_move_and_a_walk(tmp_path):
    node = GraphIndex(renames.rename_source(GraphIndex(BOSS), "tool", "work")).nodes["ask"]
    assert (node["tools"], node["approve"]) == (["work"], [{"tool": "work", "when": "true"}])
    (tmp_path / "work.json").write_text(json.dumps(document("start-done")))
    assert paths.rebased(BOSS, tmp_path, tmp_path / "new")["tools"] == {"tool": {"graph": "../work.json"}}
    assert [scope for scope, _ in nesting.walk(BOSS, tmp_path)] == [(), ("ask", "tool")]
    assert nesting.descend(BOSS, tmp_path, ("ask", "tool"))[-1].file == tmp_path / "work.json"
    assert len(nesting.descend(BOSS, tmp_path, ("ask",))) == 1


def answering_from_documents(folder="help"):
    found = call("search_files", {"query": "{{ message }}", "by": "words", "limit": 2})
    answer = agent("billing", prompt="{{ found }} Answer from these. {{ message }}", history=None, output=None)
    state, top = {"message": required("string")}, {"access": {"folder": folder}}
    return GraphIndex(
        document("start-found-answer-done", state, top, found=found, answer=answer, done=finish("answer"))
    )


def test_a_specialist_is_not_told_to_do_the_senders_job():
    added = GraphIndex(teams.add_agent(answering_from_documents(), "answer", "billing")[0]).nodes["billing"]
    assert (added["prompt"], added["output"]) == ("{{ message }}", "response")


def test_a_follow_up_finds_the_passage_on_its_subject_and_a_new_subject_its_own(bench, serve, tmp_path):
    (folder := tmp_path / "help").mkdir()
    pages = {"norway": "Norway: eight days, 25 euros.", "frames": "Frames: ten years.", "x": "Gift wrap costs extra."}
    for name, text in pages.items():
        (folder / f"{name}.txt").write_text(text)
    data = teams.remember(answering_from_documents(str(folder)), "answer")
    server = serve("Norway takes eight days.")
    for message, page in (("Norway?", "norway"), ("What does that cost?", "norway"), ("And frames?", "frames")):
        bench.outputs(data, {"message": message}, conversation="ann")
        assert pages[page] in server.requests[-1]["messages"][-1]["content"]
