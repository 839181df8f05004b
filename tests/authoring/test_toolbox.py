import json
import re

import stepwire
from stepwire.graph.file import read_document
from support.authoring import REFUNDS, WITH_SHOP
from support.graphs import LIST, branch, call, document, finish, include, required, value
from support.scripted_server import ScriptedServer, use


def test_builds_a_graph_and_tries_each_path(desk):
    made = desk.edit(graph="refunds", **REFUNDS)
    assert made.startswith("Made refunds.json: Added order, ask, pay, done, 5 wires.")
    assert "no problems" in made and "it can now: Run the Python in" in made

    waiting = desk.run(inputs={"number": 7})
    assert "waiting" in waiting and "Refund 70?" in waiting and 'answers: {"ask": THE_ANSWER}' in waiting
    assert 'Outputs: {"paid": "no"}' in desk.rerun(answers={"ask": "no"})
    refused = desk.rerun(answers={"ask": "yes"})
    assert "Refused at pay: shop.refund may change things." in refused and 'mocks: {"pay": ITS_RESULT}' in refused
    mocked = desk.rerun(mocks={"pay": "ok"})
    assert 'Outputs: {"paid": "ok"}' in mocked and '{"amount": 70} (reused)' in mocked
    assert 'Outputs: {"paid": "ok"}' in desk.rerun()
    assert "Refused at pay" in desk.rerun(mocks={})
    assert not desk.has_paid()


def test_repairs_a_run_of_the_users(desk):
    nodes = {"order": call("shop.order", {"number": 3}), "big": branch(yes="order.total > 5"), "done": finish("big")}
    path = desk.save(document("start-order-big big:yes-done big:else-done", top=WITH_SHOP, **nodes))
    failed = stepwire.run(stepwire.load(path))

    assert f"{failed.run[:10]} (graph.json, the user's; inputs none) failed at big" in desk.read()
    assert "Error at big#1 (template)" in desk.trace() and "Not reached: done." in desk.trace()
    assert 'Read order = {"amount": 30}' in desk.trace(run=failed.run[:10], step="big")
    assert "Printed: looking 3" in desk.trace(step="order#1")
    assert "Did you mean 'order#1'?" in desk.refused("trace", step="ordr#1")

    desk.edit(nodes=[{"id": "big", "cases": [{"port": "yes", "when": "order.amount > 5"}]}])
    assert 'Outputs: {"big": "yes"}' in desk.rerun(run=failed.run)
    assert "Case yes: order.amount > 5 → 30 > 5, true" in desk.trace(step="big")


def test_a_refused_edit_leaves_the_file_alone(desk):
    desk.edit(graph="g.json", **REFUNDS)
    before = (desk.folder / "g.json").read_bytes()
    said = desk.refused("edit", remove_nodes=["pay"], wires=[{"from": "ask", "to": "done"}])
    assert "In wires[0] (ask → done): 'ask' has no port 'next'. Its ports are: yes, no, error, limit." in said
    assert "Nothing was changed" in said and (desk.folder / "g.json").read_bytes() == before
    assert "does not exist yet" in desk.refused("edit", graph="h.json", nodes=[{"id": "pay", "tool": "calculator"}])
    assert not (desk.folder / "h.json").exists()


def test_an_unfinished_graph_is_saved_with_its_errors(desk):
    said = desk.edit(graph="g.json", nodes=[{"id": "a", "type": "set", "value": "{{ topic }}"}])
    assert "1 error" in said and "'topic'" in said
    assert "cannot run until" in desk.refused("run") and "1 error" in desk.check()


def test_an_edit_keeps_the_files_own_formatting(desk):
    text = json.dumps(document("start-a-done", a=value("old"), done=finish("a")), indent=4)
    (desk.folder / "g.json").write_text(text)
    desk.edit(nodes=[{"id": "a", "value": "new"}])
    assert (desk.folder / "g.json").read_text() == text.replace('"old"', '"new"')


def test_edits_inside_an_inline_subgraph(desk):
    inner = document("start-a-done", a=value(1), done=finish("a"))
    desk.save(document("start-sub-done", sub=include(inner), done=finish("sub")))
    assert "Changed a." in desk.edit(inside="sub", nodes=[{"id": "a", "value": 2}])
    assert 'Outputs: {"sub": {"a": 2}}' in desk.run()
    assert 'Outputs: {"sub": {"a": 3}}' in desk.run(mocks={"sub/a": 3})
    assert "not an inline subgraph" in desk.refused("edit", inside="done")


def test_mocks_and_answers_can_differ_by_round_and_item(desk):
    nodes = {
        "each": value("{{ item }}", for_each=[1, 2], output="seen"),
        "ask": {"type": "human", "prompt": "More?", "choices": ["more", "stop"]},
        "done": finish("seen"),
    }
    desk.save(document("start-each-ask ask:more-each ask:stop-done", {"seen": LIST}, **nodes))
    said = desk.run(mocks={"each#2[0]": 9, "each#5": []}, answers={"ask#1": "more", "ask": "stop"})
    assert 'Outputs: {"seen": [[1, 2], [9, 2]]}' in said and "No step used the mock for: each#5." in said
    assert "should be one of: more, stop" in desk.run(answers={"ask": "banana"})
    assert "no node 'eech' to mock. Did you mean 'each'?" in desk.refused("run", mocks={"eech": 1})


def test_an_agents_tool_is_approved_and_mocked(desk, monkeypatch):
    agent = {"type": "llm", "prompt": "Refund.", "tools": ["shop.*"], "approve": ["shop.refund"]}
    desk.save(document("start-agent-done", top=WITH_SHOP, agent=agent, done=finish("agent")))
    with ScriptedServer(use("shop.refund", amount=5), "No.", use("shop.refund", amount=5), "Paid.") as provider:
        for name, text in provider.environment.items():
            monkeypatch.setenv(name, text)
        assert 'mocks: {"agent/shop.refund": ITS_RESULT}' in desk.run(answers={"agent": "yes"})
        assert '"Paid."' in desk.run(mocks={"agent/shop.refund": "sent"}, answers={"agent": "yes"})
    assert provider.requests[-1]["messages"][-1]["content"] == "sent" and not desk.has_paid()
    assert '"tools": ["shop.order", "shop.refund"]' in desk.trace(step="agent#1/model#1")


def test_a_fault_tries_the_error_port(desk):
    nodes = {"pay": call("shop.refund", {"amount": 1}), "sorry": finish(why="error.kind")}
    desk.save(document("start-pay-done pay:error-sorry", top=WITH_SHOP, **nodes))
    said = desk.run(faults={"pay": "timeout"})
    assert "→ error" in said and "Refused" not in said and not desk.has_paid()
    assert 'Outputs: {"why": "tool"}' in desk.run(faults={"pay": "error"})
    assert "Refused at pay" in desk.run(faults={}) and "makes no calls" in desk.refused("run", faults={"done": "error"})


def test_a_graph_that_is_a_tool_is_guarded_too(desk):
    desk.save(document("start-pay-done", top=WITH_SHOP, pay=call("shop.refund", {"amount": 1})), "worker.json")
    tools = {"tools": {"worker": {"graph": "worker.json"}}}
    desk.save(document("start-a-done", top=tools, a=call("worker", idempotent=True), done=finish("a")))
    assert "Refused at a/worker/pay" in desk.run(graph="graph.json") and not desk.has_paid()
    assert "finished" in desk.run(graph="graph.json", mocks={"a/worker/pay": "ok"})


def test_the_guides_mocks_try_a_team_without_a_model(desk):
    agent = {"type": "llm", "prompt": "Help.", "output": "answer"}
    nodes = {
        "desk": agent | {"handoffs": [{"port": "billing", "means": "Money"}]},
        "agent": agent | {"tools": ["shop.refund"], "approve": ["shop.refund"]},
    }
    desk.save(document("start-desk-done desk:billing-agent-done", top=WITH_SHOP, done=finish("answer"), **nodes))
    _, inner, handoff, calls = map(json.loads, re.findall(r"\| `(.*)` \|", desk.describe()))
    mocks = handoff | calls | {"agent/shop.refund": inner["agent/shop.refund"]}
    assert "Question: " in desk.run(mocks=mocks), "A mock does not skip the approval."
    assert "a person refused the call" in desk.run(mocks=mocks, answers={"agent": "no"})
    assert '= "paid" (mocked)' in desk.run(mocks=mocks, answers={"agent": "yes"}) and not desk.has_paid()
    assert '"args": {"amount": 5}' in desk.trace(step="agent/shop.refund")
    assert 'it would send: [{"role": "user", "content": "Help."}]' in desk.trace(step="desk")
    assert '= "sent" (mocked)' in desk.rerun(mocks={"agent/shop.refund": "sent"})
    assert "Nobody was asked at: agent." in desk.run(mocks={"desk": "Hello."}, answers={"agent": "yes"})
    assert "as in agent#1/model#1, or all: agent/model." in desk.refused("run", mocks={"agent#1/model": "Hi"})


def test_a_mock_of_the_wrong_type_is_pointed_out(desk):
    desk.save(document("start-a-done", a={"type": "llm", "prompt": "Hi", "schema": {"type": "object"}}))
    assert "real result is of type object" in desk.run(mocks={"a": "{}"})
    assert "real result" not in desk.run(mocks={"a": {}})


def test_turns_of_a_conversation_remember(desk):
    state = {"word": required("string"), "said": LIST | {"scope": "conversation"}}
    desk.save(document("start-a-done", state, a=value("{{ word }}", output="said"), done=finish("said")))
    desk.run(inputs={"word": "one"}, conversation="c")
    assert '["one", "two"]' in desk.run(inputs={"word": "two"}, conversation="c")


def test_a_long_run_is_told_briefly(desk):
    each = value("{{ 'x' * 5000 if item != 250 else nothing.here }}", for_each="{{ range(500) | list }}")
    desk.save(document("start-each-done", {"nothing": {"default": {}}}, each=each, done=finish("each")))
    said = desk.run()
    assert len(said) < 6000 and "each#1[250] FAILED" in said


def test_reads_graphs_tools_and_tables(desk):
    desk.edit(graph="g.json", **REFUNDS)
    (desk.folder / "mails.csv").write_text("from,text\nann,hello\n")
    listed = desk.read()
    assert "g.json: 5 nodes; takes number; gives paid" in listed and "mails.csv" in listed
    assert "shop.refund(amount): Pay money back. [may change things]" in listed
    assert desk.read(path="mails.csv").startswith("from,text")
    assert '{"from": "ask", "port": "yes", "to": "pay"}' in desk.read(path="g.json")
    assert "layout" not in desk.read(path="g.json") and "shop.order" not in desk.read(path="g.json", nodes=["pay"])
    assert "return {'amount': number * 10}" in desk.describe(names=["shop.order"])
    assert "Did you mean 'g.json'?" in desk.refused("read", path="gg.json")
    (desk.folder / "bad.json").write_text('{"format": 1,}')
    assert "Remove the comma" in desk.refused("check", graph="bad.json")


def test_the_guides_example_runs(desk):
    guide = desk.describe()
    desk.edit(**json.loads(re.search(r"```json(.*?)```", guide, re.DOTALL)[1]))
    assert 'Outputs: {"action": "refund"}' in desk.run(**json.loads(re.search(r"`run`: `(.*?)`", guide)[1]))
    assert len(read_document(desk.folder / "triage.json")["layout"]) == 6


def test_describes_a_type_that_was_added(desk, monkeypatch):
    class Shout(stepwire.ResultNode):
        """Says it louder."""

        volume: int = stepwire.setting(3, "How loud.")

    monkeypatch.setitem(stepwire.graph.registry._types, "shout", Shout)
    assert "- shout: Says it louder. (volume)" in desk.describe()
    assert "- volume (integer; default 3) How loud." in desk.describe(names=["shout"])
    assert "Did you mean 'condition'?" in desk.describe(names=["conditon"])
