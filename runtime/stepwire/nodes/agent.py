"""One turn of an LLM node: ask the model, run the tools that it calls, and go on until it has an answer that fits."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from pydantic_core import from_json

from stepwire.engine.calls import may_have_acted
from stepwire.errors import Failure, counted, suggestion
from stepwire.graph.context import Context
from stepwire.nodes.chat_history import ChatHistory, check_messages, read_history, store_summary
from stepwire.nodes.observations import READER, Observations
from stepwire.nodes.repetition import check_repetition
from stepwire.nodes.structured import correction
from stepwire.services.schemas import fitting_value
from stepwire.services.tools.tool import allowed
from stepwire.values import Json, as_text, brief

if TYPE_CHECKING:
    from stepwire.nodes.llm import LlmNode

MOST_CALLS_IN_A_ROUND = 128


class Turn:
    def __init__(self, node: LlmNode, context: Context) -> None:
        self.node, self.context = node, context
        self.system = _message("system", context.text(node.system or ""))
        self.prompt = _message("user", context.text(node.prompt or ""))
        self.history, self.stored = (
            read_history(context, node.history) if node.history else (ChatHistory([], None, []), 0)
        )
        self.compacted = False
        self.work: list[Json] = []
        """This turn's tool calls and their results."""
        self.corrections: list[Json] = []
        self.tools: dict[str, Json] = {}
        self.observations = Observations()
        self.earlier_calls: list[tuple[Json, Json]] = []

    async def run(self) -> Json:
        await self._apply_window()
        if not self.prompt and not self.history.turns:
            if not self.system:
                raise Failure("arguments", "There is nothing to send: the prompt is empty, and so is any history.")
            self.system, self.prompt = [], _message("user", self.system[0]["content"])  # Providers want a user's word.
        if self.node.tools:
            await self._describe_tools()
        rounds = corrected = 0
        while True:
            reply = await self._ask()
            if self.tools and reply.get("tool_calls"):
                if rounds == self.node.rounds:
                    self.context.note(why=f"reached the limit of {rounds} rounds", ended="rounds")
                    raise Failure("loop_limit", f"The model had no answer after {rounds} rounds of tool calls.")
                rounds += 1
                await self._use_tools(reply)
                continue
            try:
                result = self._result(reply["text"])
            except Failure as failure:
                unfit = failure.kind == "invalid_output"
                # Some models fall silent once their tools have acted, and that work should not be lost.
                if not (unfit or self.work) or corrected == self.node.corrections:
                    raise
                corrected += 1
                self.corrections += correction(reply["text"], failure) if unfit else _message("user", "Now answer.")
                continue
            if self.tools:
                why = f"answered after {counted(rounds, 'round')} of tool calls"
                self.context.note(why=why, ended="answer")
            self.record(result)
            return result

    def _result(self, text: str) -> Json:
        if self.node.output_schema is not None:
            return fitting_value(text, self.node.output_schema)
        if not text:
            raise Failure("model", "The model's answer was empty.")
        return text

    async def _apply_window(self) -> None:
        if self.node.window is not None:
            # Without a prompt, the history's last turn is the present one.
            older = self.history.start_of_last(self.node.window + (not self.prompt))
            await self._leave_out(older, summarize=self.node.summarize)
        check_messages(self.history.turns, self.node.history or "")

    async def _leave_out(self, count: int, *, summarize: bool) -> None:
        if count and summarize:
            self.history = await self.history.summarized(self.context, count, self.node.models())
            self.compacted = True
        else:
            self.history = self.history.without(count)

    async def _ask(self) -> Json:
        while True:
            request = self.node.request() | {
                "messages": [*self.system, *self.history.messages(), *self.prompt, *self.work, *self.corrections]
            }
            try:
                if not self.tools:
                    return await self.context.call("model", request)
                request["tools"] = list(self._offered().values())
                reply = await self.context.nested("model", partial(_call_model, request))
                # In a fork, a person may have typed the answer itself.
                return reply if isinstance(reply, dict) and "text" in reply else {"text": as_text(reply)}
            except Failure as failure:
                if not failure.detail.get("overflow"):
                    raise
                if not await self._make_room():
                    remedy = "Send less, or choose a model with a larger context."
                    raise Failure("model", f"{failure.message.rstrip('.')}. {remedy}", overflow=True) from None
                self.context.note(compacted="the model's context was full")

    async def _make_room(self) -> bool:
        present = int(not self.prompt)
        if older := self.history.start_of_last(max(self.history.turn_count() - present, 0) // 2 + present):
            await self._leave_out(older, summarize=True)
        elif shorter := self.observations.shortened(self.work):
            self.work = shorter
        else:
            return False
        return True

    def record(self, result: Json) -> None:
        node, context = self.node, self.context
        if node.history and node.record:
            if self.compacted and node.summarize and node.for_each is None:
                store_summary(context, node.history, self.history, self.stored)
            asked = self.prompt if node.message is None else _message("user", context.text(node.message))
            answer = {"role": "assistant", "content": as_text(result)}
            context.write(node.history, [*asked, *self.work, answer], extend=True)

    async def _describe_tools(self) -> None:
        described = await self.context.call("describe", {"tools": self.node.tools}, idempotent=True, reusable=False)
        self.tools = {tool["name"]: {part: tool[part] for part in READER} for tool in described}
        for setting, patterns in (("tools", self.node.tools), ("approve", self.node.approve)):
            for pattern in patterns:
                # A misspelt name in `approve` would let the real tool run unasked.
                if not any(allowed(name, [pattern]) for name in self.tools):
                    hint = suggestion(pattern, self.tools)
                    raise Failure("tool", f"{setting} names '{pattern}', which is none of this node's tools.{hint}")

    def _offered(self) -> dict[str, Json]:
        return {READER["name"]: READER} | self.tools if self.observations.cut else self.tools

    async def _use_tools(self, reply: Json) -> None:
        calls, offered = reply["tool_calls"], self._offered()
        if len(calls) > MOST_CALLS_IN_A_ROUND:
            raise Failure("model", f"The model made {len(calls)} calls at once; the limit is {MOST_CALLS_IN_A_ROUND}.")
        requests = [{"tool": call["name"], "args": _arguments(call["arguments"])} for call in calls]
        outcomes = await self.context.parallel(
            [
                (request["tool"] if request["tool"] in offered else "unknown_tool", partial(self._run_tool, request))
                for request in requests
            ],
            settle=True,
        )
        made = [_as_made(call["id"], request) for call, request in zip(calls, requests, strict=True)]
        self.work.append({"role": "assistant", "content": reply["text"], "tool_calls": made})
        self.corrections = []
        results = [_told(outcome) if isinstance(outcome, Failure) else outcome for outcome in outcomes]
        for call, request, result, outcome in zip(calls, requests, results, outcomes, strict=True):
            reading = request["tool"] not in self.tools and not isinstance(outcome, Failure)
            show = self.observations.read_on if reading else self.observations.message
            self.work.append(show(call["id"], request["args"] if reading else result))
        try:
            # The calls of one round were made blind to each other's results, so they do not repeat one another.
            for request, result in zip(requests, results, strict=True):
                check_repetition(self.earlier_calls, request, result)
        except Failure:
            self.context.note(why="the model repeated itself", ended="repetition")
            raise
        self.earlier_calls += zip(requests, results, strict=True)

    async def _run_tool(self, request: Json, context: Context) -> Json:
        name, args = request["tool"], request["args"]
        if name not in self._offered():
            raise Failure("arguments", f"There is no tool {brief(name)}. The tools are: {', '.join(self._offered())}.")
        if not isinstance(args, dict):
            raise Failure("arguments", f"The arguments should be one JSON object, not {brief(args, 200)}.")
        if name not in self.tools:
            return self.observations.page(args)
        if allowed(name, self.node.approve):
            answer = await context.ask(f"Allow {name} with {as_text(args)}?", ["yes", "no"])
            if answer != "yes":
                context.note(why="a person refused the call")
                return "A person refused this call, so it was not made. Do not try it again."
        return await context.call("tool", request)


async def _call_model(request: Json, context: Context) -> Json:
    return await context.call("model", request)


def _message(role: str, text: str) -> list[Json]:
    return [{"role": role, "content": text}] if text.strip() else []


def _arguments(text: str) -> Json:
    """Never repaired: a guess at broken arguments could act on the wrong thing. The text itself, if it is not JSON."""
    try:
        # For a tool without arguments, some models send nothing and some send null.
        return {} if text.strip() in ("", "null") else from_json(text, allow_inf_nan=False)
    except ValueError:
        return text


def _as_made(call_id: str, request: Json) -> Json:
    """Providers reject a history whose arguments are not an object."""
    arguments = as_text(request["args"] if isinstance(request["args"], dict) else {})
    return {"id": call_id, "type": "function", "function": {"name": request["tool"], "arguments": arguments}}


def _told(failure: Failure) -> str:
    caution = " The tool may have acted all the same, so do not simply call it again."
    return f"Error: {failure.message}{caution * may_have_acted(failure.as_json())}"
