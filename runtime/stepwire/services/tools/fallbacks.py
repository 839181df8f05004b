"""Tries a node's tools in turn, and rests those that keep failing (a circuit breaker)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from time import monotonic
from typing import TypeAlias

from stepwire.engine.calls import Call, may_have_acted
from stepwire.errors import Failure
from stepwire.services.service import FILES_READ, Attempt
from stepwire.values import Json, digest
from stepwire.values.requests import ToolRequest

Prepare: TypeAlias = Callable[[Call[ToolRequest]], None]

FAILURES_BEFORE_REST = 3
REST_SECONDS = 30.0


@dataclass
class Health:
    failures: int = 0
    """How many calls in a row have failed."""
    rests_until: float = 0.0
    seconds: float = 0.0
    """A moving average. It is zero until measured, so that each of several equals gets a turn."""

    def trying(self) -> None:
        """After a rest one call finds out whether the tool is back, while the others keep away."""
        if self.failures >= FAILURES_BEFORE_REST:
            self.rests_until = monotonic() + REST_SECONDS

    def failed(self) -> None:
        self.failures += 1
        self.trying()

    def answered(self, seconds: float) -> None:
        self.failures, self.rests_until = 0, 0.0
        self.seconds = (self.seconds + seconds) / 2 if self.seconds else seconds


@lru_cache(maxsize=4096)
def _health(folder: Path, name: str, version: str) -> Health:
    """Shared by the runs of this process. An edit to a tool gives it a clean record."""
    return Health()


def tool_names(request: ToolRequest) -> list[str]:
    """The tool and its fallbacks, once each."""
    others = request["fallbacks"]["tools"] if "fallbacks" in request else []
    return list(dict.fromkeys([request["tool"], *others]))


def _calls(call: Call[ToolRequest], prepare_one: Prepare) -> list[Call[ToolRequest]]:
    """A prepared call for each of the tools."""
    calls = []
    for name in tool_names(call.request):
        request = ToolRequest(tool=name, args=call.request["args"], secrets=call.request.get("secrets", []))
        calls.append(replace(call, request=request, idempotent=call.request["fallbacks"]["idempotent"], cache=None))
        prepare_one(calls[-1])
    return calls


def prepare(call: Call[ToolRequest], prepare_one: Prepare) -> None:
    """The timeout and the retries stay as the node gave them, to apply to each tool."""
    calls = _calls(call, prepare_one)
    call.idempotent = all(one.idempotent for one in calls)
    call.version = digest([one.version for one in calls])


async def perform(call: Call[ToolRequest], prepare_one: Prepare, attempt: Attempt) -> Json:
    by_speed, now = call.request["fallbacks"]["prefer"] == "fastest", monotonic()
    calls = _calls(call, prepare_one)
    ranked = [(one, _health(call.program.folder, one.request["tool"], one.version)) for one in calls]
    ranked.sort(key=lambda entry: (entry[1].rests_until > now, entry[1].seconds if by_speed else 0))
    if resting := [one.request["tool"] for one, health in ranked if health.rests_until > now]:
        attempt.notes["resting"] = resting
    failed: list[dict[str, Json]] = []
    for one, health in ranked:
        name, began = one.request["tool"], monotonic()
        health.trying()
        try:
            with attempt.untimed():
                answer = await attempt.delegate(one)
        finally:
            attempt.waiting_for = name if one.unsent and not failed else ""
        # The stamp that counts is the whole call's, which covers the files of all the tools.
        notes = {key: note for key, note in (answer.notes or {}).items() if key != FILES_READ}
        printed = attempt.notes.get("printed", "") + notes.get("printed", "")
        attempt.notes |= notes | ({"printed": printed} if printed else {})
        if answer.error is None:
            health.answered(monotonic() - began)
            attempt.notes["answered_by"] = name
            return answer.value
        failed.append({"tool": name, **answer.error})
        attempt.notes["failed_tools"] = failed
        if answer.error["kind"] != "arguments":
            health.failed()
        if not one.idempotent and any(map(may_have_acted, [answer.error, *notes.get("failed_attempts", ())])):
            message = f"{name}: {answer.error['message'].rstrip('.')}. It may have acted, so no fallback was tried."
            raise Failure(answer.error["kind"], message, may_have_acted=True)
    kinds = {error["kind"] for error in failed}
    reasons = " ".join(f"{error['tool']}: {error['message'].rstrip('.')}." for error in failed)
    raise Failure(kinds.pop() if len(kinds) == 1 else "tool", f"Every tool failed. {reasons}")
