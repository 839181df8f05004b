"""The tools of one step of an agent, and its rounds: each is a reply that calls tools, with those calls' results."""

from __future__ import annotations

from functools import partial

from stepwire.engine.calls import may_have_acted
from stepwire.errors import Failure, suggestion
from stepwire.graph.context import Context
from stepwire.graph.templates import MISSING
from stepwire.nodes.llm.approval import change_notice, refusal, why_to_ask
from stepwire.nodes.llm.handoffs import MOST_IDLE_REPEATS, has_own_limit
from stepwire.nodes.llm.observations import READER, Observations
from stepwire.nodes.llm.settings import LlmSettings
from stepwire.prompting.repetition import check_repetition
from stepwire.services.readings import as_written, backslash_advice
from stepwire.services.stringified import unstringified
from stepwire.services.tools.graphs import is_graph_tool, run_graph_tool
from stepwire.services.tools.tool import allowed
from stepwire.values import Json, as_text, brief
from stepwire.values.messages import Message, ToolCall, calling_tools, tool_call, tool_result
from stepwire.values.requests import CallKind, ModelReply, RequestedCall, ToolOffer, ToolRequest

MOST_CALLS_IN_A_ROUND = 128


class ToolUse:
    def __init__(self, node: LlmSettings, context: Context) -> None:
        self._node, self._context = node, context
        self._tools: dict[str, ToolOffer] = {}
        self._handoffs = {handoff.tool_name: handoff for handoff in node.handoffs}
        self._observations = Observations()
        self._earlier_calls: list[tuple[ToolRequest, Json]] = []
        self._was_told_to_answer = False
        self.rounds: list[Message] = []
        self.idle: list[list[str]] = []
        """As in a `Handover`."""

    async def describe(self) -> None:
        node = self._node
        described = await self._context.call(CallKind.DESCRIBE, {"tools": node.tools}, idempotent=True, reusable=False)
        for tool in described:
            name = tool["name"]
            self._tools[name] = {"name": name, "description": tool["description"], "parameters": tool["parameters"]}
        for setting, patterns in (("tools", node.tools), ("approve", [rule.tool for rule in node.approvals])):
            for pattern in patterns:
                # A misspelt name in `approve` would let the real tool run unasked.
                if not any(allowed(name, [pattern]) for name in self._tools):
                    hint = suggestion(pattern, self._tools)
                    raise Failure("tool", f"{setting} names '{pattern}', which is none of this node's tools.{hint}")

    def offered(self) -> dict[str, ToolOffer]:
        reader = {READER["name"]: READER} if self._observations.cut else {}
        handoffs = {} if self._was_told_to_answer else self._handoffs
        return reader | self._tools | {name: handoff.offer() for name, handoff in handoffs.items()}

    def only_hands_off(self, reply: ModelReply) -> bool:
        return all(call["name"] in self._handoffs for call in reply["tool_calls"])

    def shorten(self) -> bool:
        """Cut the results shorter. False if that can save nothing."""
        shorter = self._observations.shortened(self.rounds)
        self.rounds = shorter or self.rounds
        return shorter is not None

    async def play_round(self, reply: ModelReply) -> str | None:
        """Make the reply's calls. Gives the port to leave by, if one of them hands off."""
        calls = reply["tool_calls"]
        if len(calls) > MOST_CALLS_IN_A_ROUND:
            raise Failure("model", f"The model made {len(calls)} calls at once; the limit is {MOST_CALLS_IN_A_ROUND}.")
        if self._was_told_to_answer and any(call["name"] not in self.offered() for call in calls):
            self._context.note(why="the agents passed the message back and forth", ended="repetition")
            raise _ping_pong([*(name for name, _ in self.idle), self._node.id])
        results = await self._call_tools([call for call in calls if call["name"] not in self._handoffs])
        port, told = self._hand_off([call for call in calls if call["name"] in self._handoffs])
        self.rounds.append(calling_tools(reply["text"], list(map(_as_made, calls)), reply.get("reasoning_state")))
        self.rounds += [(told if call["name"] in self._handoffs else results).pop(0) for call in calls]
        return port

    def _hand_off(self, calls: list[RequestedCall]) -> tuple[str | None, list[Message]]:
        """The first is made. But if the agents only pass the message back and forth, this one must now answer."""
        if not calls:
            return None, []
        node, port = self._node.id, self._handoffs[calls[0]["name"]].port
        if self.idle.count([node, port]) >= MOST_IDLE_REPEATS and not has_own_limit(self._context.program.plan, node):
            self._was_told_to_answer = True
            advice = "Not handed off: it has come back each time. Answer the user yourself, as well as you can."
            return None, [tool_result(call["id"], advice) for call in calls]
        self.idle = [*self.idle, [node, port]]
        made = tool_result(calls[0]["id"], f"Handed off to {port}. You have taken over: carry on from here.")
        made["handoff"] = port
        lost = f"Not handed off, as the conversation went to {port}. Make one hand-off at a time."
        return port, [made, *(tool_result(call["id"], lost) for call in calls[1:])]

    async def _call_tools(self, calls: list[RequestedCall]) -> list[Message]:
        offered, notices = self.offered(), dict[int, str]()
        requests: list[ToolRequest] = [{"tool": call["name"], "args": _arguments(call["arguments"])} for call in calls]
        names = (request["tool"] if request["tool"] in offered else "unknown_tool" for request in requests)
        works = [(name, partial(self._run, requests[at], notices, at)) for at, name in enumerate(names)]
        outcomes = await self._context.parallel(works, settle=True)
        messages, answered = [], []
        for at, (call, request, outcome) in enumerate(zip(calls, requests, outcomes, strict=True)):
            result = _failure_text(outcome) if isinstance(outcome, Failure) else outcome
            if request["tool"] in self._tools or isinstance(outcome, Failure):
                messages.append(self._observations.message(call["id"], result, notices.get(at, "")))
            else:
                messages.append(self._observations.read_on(call["id"], request["args"]))
            answered.append((request, result))
        try:
            # The calls of one round were made blind to each other's results, so they do not repeat one another.
            for request, result in answered:
                check_repetition(self._earlier_calls, request, result)
        except Failure:
            self._context.note(why="the model repeated itself", ended="repetition")
            raise
        self._earlier_calls += answered
        if any(request["tool"] in self._tools for request in requests):
            self.idle = []
        return messages

    async def _run(self, request: ToolRequest, notices: dict[int, str], place: int, context: Context) -> Json:
        """One call, as a nested step. What the model must know besides the result goes into `notices`."""
        name, args = request["tool"], request["args"]
        if name not in self.offered():
            raise Failure("arguments", f"There is no tool {brief(name)}. The tools are: {', '.join(self.offered())}.")
        if not isinstance(args, dict):
            advice = backslash_advice(args) if isinstance(args, str) else ""
            raise Failure("arguments", f"The arguments should be one JSON object, not {brief(args, 200)}.{advice}")
        if name not in self._tools:
            return self._observations.page(args)
        tool = self._tools[name]
        if why := why_to_ask(self._node.approvals, tool, args, partial(context.read, default=MISSING)):
            context.note(why=f"a person was asked, because {why}")
            verdict = await context.approve(name, args, tool["parameters"])
            if not verdict.allowed:
                context.note(why=f"a person refused the call{verdict.reason and ': '}{verdict.reason}")
                return refusal(verdict)
            if verdict.changed:
                context.note(why=f"a person changed the arguments, which were {brief(args, 300)}")
                request, notices[place] = {"tool": name, "args": verdict.args}, change_notice(verdict)
        if is_graph_tool(context.program, name):
            return await run_graph_tool(request, context)
        return await context.call(CallKind.TOOL, request)


def _ping_pong(agents: list[str]) -> Failure:
    cause = f"The agents passed the message back and forth, and none answered it: {' → '.join(agents[-12:])}."
    remedy = "Say more clearly what each hand-off is for. If so many are meant, give the wire that leads back a max."
    return Failure("loop_limit", f"{cause} {remedy}")


def _arguments(text: str) -> Json:
    """Never repaired: a guess at broken arguments could act on the wrong thing. The text itself, if it is not JSON."""
    try:
        # For a tool without arguments, some models send nothing and some send null.
        arguments = {} if text.strip() in ("", "null") else as_written(text)
    except ValueError:
        return text
    return unstringified(arguments, {"type": "object"}) if isinstance(arguments, str) else arguments


def _as_made(call: RequestedCall) -> ToolCall:
    """Providers reject a history whose arguments are not an object."""
    args = _arguments(call["arguments"])
    return tool_call(call["id"], call["name"], as_text(args if isinstance(args, dict) else {}))


def _failure_text(failure: Failure) -> str:
    if may_have_acted(failure.as_json()):
        return f"Error: {failure.message} The tool may have acted all the same, so do not simply call it again."
    return f"Error: {failure.message}"
