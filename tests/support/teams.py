"""A front desk with specialists, as the tests of hand-offs share it."""

from support.graphs import LIST, document, finish, required

CHAT = {"message": required("string"), "chat": LIST | {"scope": "conversation"}}


def agent(*ports, **more):
    handoffs = [{"port": port, "means": f"About {port}"} for port in ports]
    settings = {"type": "llm", "prompt": "{{ message }}", "history": "chat", "output": "reply", "handoffs": handoffs}
    return {name: value for name, value in (settings | more).items() if value is not None}


def team(wires="", **nodes):
    """`desk` hands to `billing` and `technical`, which hand back. Keywords replace those nodes or add others."""
    agents = {
        "desk": agent("billing", "technical", system="desk"),
        "billing": agent("back", system="billing"),
        "technical": agent("back", system="technical"),
    }
    wires = wires or "desk:billing-billing desk:technical-technical billing:back-desk technical:back-desk"
    wires = f"start-desk-done billing-done technical-done {wires}"
    return document(wires, CHAT, **agents | nodes, done=finish("reply", "chat"))


def pair(desk=None, billing=None, wires="desk:billing-billing", **nodes):
    """A desk and one specialist, each with these settings changed."""
    desk = agent("billing", **{"system": "desk"} | (desk or {}))
    billing = agent(**{"system": "billing"} | (billing or {}))
    wires = f"start-desk-done billing-done {wires}"
    return document(wires, CHAT, desk=desk, billing=billing, **nodes, done=finish("reply", "chat"))


def speakers(server):
    return [request["messages"][0]["content"] for request in server.requests]
