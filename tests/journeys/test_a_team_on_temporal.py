"""A hand-off, a graph tool with a question inside it, and a guarded call, carried out by a real worker."""

import json

from support.fleet import Fleet
from support.graphs import call, document, finish, question, required
from support.scripted_server import Say, ScriptedServer, use
from support.teams import agent


def test_a_team_runs_on_temporal(tmp_path):
    sure, pay = question("Pay?", ()), call("kit.hold", {"text": "{{ amount }}"})
    refund = document("start-sure-pay-done", {"amount": required("string")}, sure=sure, pay=pay, done=finish("pay"))
    billing = agent(history=None, tools=["refund"], approve=[{"tool": "refund", "when": "args.amount != '5'"}])
    state, top = {"message": required("string")}, {"tools": {"refund": {"graph": "refund.json"}}}
    desk = agent("billing", history=None)
    graph = document("start-desk:billing-billing-done", state, top, desk=desk, billing=billing, done=finish("reply"))
    with (
        Fleet(tmp_path) as fleet,
        ScriptedServer(Say(calls=[("billing", {})]), use("refund", amount="500"), "Done.") as model,
    ):
        fleet.save(refund=refund)
        fleet.path("desk").write_text(json.dumps(graph))
        fleet.add_worker("desk", **model.environment)
        waiting = fleet.run("desk", {"message": "Refund me"})
        waiting = fleet.resume(waiting, {"billing#1/refund#1": {"choice": "yes", "args": {"amount": "50"}}})
        done = fleet.resume(waiting, {"billing#1/refund#1/sure#1": "yes"})
        assert done.outputs == {"reply": "Done."} and fleet.texts() == ["50"]
        assert json.dumps(model.requests[-1]).count("Refund me") == 1
