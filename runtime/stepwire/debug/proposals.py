"""The call that a question asks a person to allow: before a rerun's side effect, or for an agent's `approve`."""

from __future__ import annotations

from stepwire.engine.events import CallStarted
from stepwire.journal.trace import TracedStep
from stepwire.values.approvals import ProposedCall, call_in_prompt
from stepwire.values.requests import CallKind


def open_question(step: TracedStep) -> CallStarted | None:
    """The call by which a waiting step asks."""
    return next((call.started for call in reversed(step.calls.values()) if not call.answer), None)


def proposed_call(step: TracedStep, asking: CallStarted) -> ProposedCall | None:
    """With everything in the request that decides what the call does. None for an ordinary question."""
    if asking.kind != CallKind.APPROVAL:
        return None if step.in_graph or step.is_item else call_in_prompt(asking.request["prompt"])
    match asking.request.get("call"):
        case {"tool": str(tool), "args": dict(args), "fallbacks": {"tools": [*others]}}:
            return ProposedCall(" or ".join([tool, *others]), args)
        case {"tool": str(tool), "args": dict(args)}:
            return ProposedCall(tool, args)
        case {"op": str(operation), "scope": str()} as request:
            return ProposedCall(operation, {name: part for name, part in request.items() if name != "op"})
        case dict(request):
            return ProposedCall("a service", request)
    return None
