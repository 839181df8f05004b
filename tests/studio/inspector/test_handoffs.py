import json

from PySide6.QtCore import Qt

from stepwire.graph.editing.index import EdgeId
from support.editor import asking, is_trusted
from support.graphs import call, document, finish, required
from support.teams import team


def test_a_team_is_set_up_without_json(studio, inspector):
    doc = inspector.open(asking(prompt="{{ topic }}"), "ask")
    studio.press("Add hand-off")
    inspector.fill("Port of hand-off 1", "billing")
    studio.key(Qt.Key.Key_Tab)
    studio.type("All invoices")
    studio.press("Add an agent for it")
    studio.type("You do billing.")
    assert inspector.node("ask")["handoffs"] == [{"port": "billing", "means": "All invoices"}]
    assert inspector.node("billing")["system"] == "You do billing."
    assert doc.selection.nodes == ("billing",) and EdgeId("billing", "back", "ask") in doc.graph.edges
    studio.press("Remember the conversation")
    assert inspector.node("ask")["history"] == inspector.node("billing")["history"] and not inspector.problems()


def test_a_graph_becomes_a_guarded_tool_that_can_be_entered_and_must_be_trusted(studio, inspector):
    doc = inspector.open(asking(), "ask")
    top = {"tools": {"bank": {"python": "bank.py"}}}
    worker = document("start-pay-done", {"amount": required("number")}, top, pay=call("bank.pay"), done=finish("pay"))
    (path := doc.folder / "refund.json").write_text(json.dumps(worker))
    studio.press("Add tool")
    inspector.menu("Use a graph as a tool")
    studio.choose(path)
    studio.wait(lambda: inspector.node("ask").get("tools") == ["refund"])
    assert not is_trusted(studio.window.tab)
    studio.press("Add approval")
    inspector.menu("refund")
    assert inspector.node("ask")["approve"] == ["refund"]
    studio.press("Ask only when…")
    inspector.menu("args.amount", "Is above")
    assert inspector.node("ask")["approve"] == [{"tool": "refund", "when": "args.amount | float > 100"}]
    inspector.fill("Approval 1 when", "")
    assert inspector.node("ask")["approve"] == ["refund"]
    studio.press("Open refund")
    assert doc.scope == ("ask", "refund") and "pay" in doc.graph.nodes
    studio.call(doc.enter, ("ask",))
    assert doc.scope == ()


def test_a_condition_reads_the_conversation_that_agents_record(studio, inspector):
    graph = team(sort={"type": "condition", "by": "meaning", "about": "{{ message }}"})
    inspector.open(graph, "sort")
    studio.press("Read the conversation")
    assert inspector.node("sort")["history"] == "chat"


def test_an_approvals_test_that_names_an_argument_bare_is_mended(studio, inspector):
    inspector.open(asking(tools=["calculator"], approve=[{"tool": "calculator", "when": "'*' in expression"}]), "ask")
    studio.press("Write args.expression")
    assert inspector.node("ask")["approve"][0]["when"] == "'*' in args.expression"
