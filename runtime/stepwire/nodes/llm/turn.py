"""One turn of an LLM node: ask the model, run the tools that it calls, and go on until it has an answer that fits.

A *round* is one reply that calls tools, with those calls' results. A *correction* sends back an answer that does not
fit the schema. Each request holds the `Prompt`, the rounds so far and the corrections since the last round. The history
is given the user's message, the rounds and the answer, but no examples or corrections.
"""

from __future__ import annotations

from functools import partial

from stepwire.engine.calls import may_have_acted
from stepwire.errors import Failure, counted, suggestion
from stepwire.graph.context import Context
from stepwire.graph.templates import MISSING
from stepwire.nodes.llm.observations import READER, Observations
from stepwire.nodes.llm.prompt import GET_FILE, attachments, rendered_prompt, unless_blank
from stepwire.nodes.llm.settings import LlmSettings
from stepwire.prompting.chat_history import check_messages, store_summary
from stepwire.prompting.corrections import correction
from stepwire.prompting.repetition import check_repetition
from stepwire.services.readings import as_written, backslash_advice
from stepwire.services.schemas import fitting_value
from stepwire.services.stringified import unstringified
from stepwire.services.tools.tool import allowed
from stepwire.values import Json, as_text, brief
from stepwire.values.approvals import approval_prompt
from stepwire.values.messages import Message, ToolCall, calling_tools, message, tool_call
from stepwire.values.requests import CallKind, ModelReply, ModelRequest, ToolOffer, ToolRequest, model_request

MOST_CALLS_IN_A_ROUND = 128


class Turn:
    def __init__(self, node: LlmSettings, context: Context) -> None:
        self.node, self.context = node, context
        lookup = partial(context.read, default=MISSING)
        self.attached = attachments(node, lookup)
        self.files = [one for one in self.attached if not isinstance(one, str)]
        self.prompt = rendered_prompt(node, lookup).with_files(self.files)
        self.whole_history = self.prompt.history
        self.summarized = False
        self.rounds: list[Message] = []
        self.corrections: list[Message] = []
        self.tools: dict[str, ToolOffer] = {}
        self.observations = Observations()
        self.earlier_calls: list[tuple[ToolRequest, Json]] = []

    async def run(self) -> Json:
        if self.files != self.attached:
            await self._attach_paths()
        await self._apply_window()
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
                if not (unfit or self.rounds) or corrected == self.node.corrections:
                    raise
                corrected += 1
                self.corrections += correction(reply["text"], failure) if unfit else [message("user", "Now answer.")]
                continue
            if self.tools:
                self.context.note(why=f"answered after {counted(rounds, 'round')} of tool calls", ended="answer")
            self.record(result)
            return result

    def record(self, result: Json) -> None:
        """Add this turn to the history."""
        node, context = self.node, self.context
        if node.history and node.record:
            asked = self.prompt.asked
            if node.message is not None:
                text = context.text(node.message)
                asked = [message("user", text, self.files)] if self.files else unless_blank("user", text)
            answer = message("assistant", as_text(result))
            if self.summarized and node.summarize and node.for_each is None:
                store_summary(context, node.history, self.prompt.history)
            elif self.summarized:
                answer = self.whole_history.with_note(answer, self.prompt.history, node.model or "")
            context.write(node.history, [*asked, *self.rounds, answer], extend=True)

    def _result(self, text: str) -> Json:
        if self.node.output_schema is not None:
            return fitting_value(text, self.node.output_schema)
        if not text:
            raise Failure("model", "The model's answer was empty.")
        return text

    async def _attach_paths(self) -> None:
        self.files = [
            await self.context.nested(GET_FILE, partial(_get_file, one)) if isinstance(one, str) else one
            for one in self.attached
        ]
        self.prompt = self.prompt.with_files(self.files)

    async def _apply_window(self) -> None:
        older = self.prompt.outside_window(self.node.window) if self.node.summarize else 0
        if older:
            await self._summarize(older)
        self.prompt = self.prompt.within(self.node)
        check_messages(self.prompt.history.turns, self.node.history or "")

    async def _summarize(self, count: int) -> None:
        history = await self.prompt.history.summarized(self.context, count, self.node.model_choice())
        self.prompt, self.summarized = self.prompt._replace(history=history), True

    async def _ask(self) -> ModelReply:
        while True:
            request = model_request(self.node.model_options(), self.prompt.messages([*self.rounds, *self.corrections]))
            try:
                if not self.tools:
                    return await _call_model(request, self.context)
                request["tools"] = list(self._offered().values())
                reply = await self.context.nested(CallKind.MODEL, partial(_call_model, request))
                # In a fork, a person may have typed the answer itself.
                typed = not (isinstance(reply, dict) and "text" in reply)
                return {"text": as_text(reply)} if typed else reply
            except Failure as failure:
                if not failure.detail.get("overflow"):
                    raise
                if not await self._make_room():
                    remedy = "Send less, or choose a model with a larger context."
                    raise Failure("model", f"{failure.message.rstrip('.')}. {remedy}", overflow=True) from None
                self.context.note(compacted="the model's context was full")

    async def _make_room(self) -> bool:
        """Summarise the older half of the history, or else cut the tools' results shorter. False if neither helps."""
        earlier_turns = max(self.prompt.history.turn_count() - self.prompt.present_turns, 0)
        left_out = len(self.whole_history.turns) - len(self.prompt.history.turns)
        noted = self.whole_history.shortened(left_out, None)
        if len(noted.turns) < len(self.prompt.history.turns):  # A node with another model has paid for a summary.
            self.prompt, self.summarized = self.prompt._replace(history=noted), True
        elif older := self.prompt.outside_window(earlier_turns // 2):
            await self._summarize(older)
        elif shorter := self.observations.shortened(self.rounds):
            self.rounds = shorter
        else:
            return False
        return True

    async def _describe_tools(self) -> None:
        described = await self.context.call(
            CallKind.DESCRIBE, {"tools": self.node.tools}, idempotent=True, reusable=False
        )
        for tool in described:
            name = tool["name"]
            self.tools[name] = {"name": name, "description": tool["description"], "parameters": tool["parameters"]}
        for setting, patterns in (("tools", self.node.tools), ("approve", self.node.approve)):
            for pattern in patterns:
                # A misspelt name in `approve` would let the real tool run unasked.
                if not any(allowed(name, [pattern]) for name in self.tools):
                    hint = suggestion(pattern, self.tools)
                    raise Failure("tool", f"{setting} names '{pattern}', which is none of this node's tools.{hint}")

    def _offered(self) -> dict[str, ToolOffer]:
        return {READER["name"]: READER} | self.tools if self.observations.cut else self.tools

    async def _use_tools(self, reply: ModelReply) -> None:
        calls, offered = reply["tool_calls"], self._offered()
        if len(calls) > MOST_CALLS_IN_A_ROUND:
            raise Failure("model", f"The model made {len(calls)} calls at once; the limit is {MOST_CALLS_IN_A_ROUND}.")
        requests: list[ToolRequest] = [{"tool": call["name"], "args": _arguments(call["arguments"])} for call in calls]
        works = [
            (request["tool"] if request["tool"] in offered else "unknown_tool", partial(self._run_tool, request))
            for request in requests
        ]
        outcomes = await self.context.parallel(works, settle=True)
        made = [_as_made(call["id"], request) for call, request in zip(calls, requests, strict=True)]
        self.rounds.append(calling_tools(reply["text"], made, reply.get("reasoning_state")))
        self.corrections = []
        answered = []
        for call, request, outcome in zip(calls, requests, outcomes, strict=True):
            result = _failure_text(outcome) if isinstance(outcome, Failure) else outcome
            if request["tool"] in self.tools or isinstance(outcome, Failure):
                self.rounds.append(self.observations.message(call["id"], result))
            else:
                self.rounds.append(self.observations.read_on(call["id"], request["args"]))
            answered.append((request, result))
        try:
            # The calls of one round were made blind to each other's results, so they do not repeat one another.
            for request, result in answered:
                check_repetition(self.earlier_calls, request, result)
        except Failure:
            self.context.note(why="the model repeated itself", ended="repetition")
            raise
        self.earlier_calls += answered

    async def _run_tool(self, request: ToolRequest, context: Context) -> Json:
        name, args = request["tool"], request["args"]
        if name not in self._offered():
            raise Failure("arguments", f"There is no tool {brief(name)}. The tools are: {', '.join(self._offered())}.")
        if not isinstance(args, dict):
            advice = backslash_advice(args) if isinstance(args, str) else ""
            raise Failure("arguments", f"The arguments should be one JSON object, not {brief(args, 200)}.{advice}")
        if name not in self.tools:
            return self.observations.page(args)
        if allowed(name, self.node.approve):
            answer = await context.ask(approval_prompt(name, args), ["yes", "no"])
            if answer != "yes":
                context.note(why="a person refused the call")
                return "A person refused this call, so it was not made. Do not try it again."
        return await context.call(CallKind.TOOL, request)


async def _call_model(request: ModelRequest, context: Context) -> ModelReply:
    return await context.call(CallKind.MODEL, request)


async def _get_file(path: str, context: Context) -> Json:
    return await context.call(CallKind.TOOL, ToolRequest(tool=GET_FILE, args={"path": path}))


def _arguments(text: str) -> Json:
    """Never repaired: a guess at broken arguments could act on the wrong thing. The text itself, if it is not JSON."""
    try:
        # For a tool without arguments, some models send nothing and some send null.
        arguments = {} if text.strip() in ("", "null") else as_written(text)
    except ValueError:
        return text
    return unstringified(arguments, {"type": "object"}) if isinstance(arguments, str) else arguments


def _as_made(call_id: str, request: ToolRequest) -> ToolCall:
    """Providers reject a history whose arguments are not an object."""
    return tool_call(call_id, request["tool"], as_text(request["args"] if isinstance(request["args"], dict) else {}))


def _failure_text(failure: Failure) -> str:
    if may_have_acted(failure.as_json()):
        return f"Error: {failure.message} The tool may have acted all the same, so do not simply call it again."
    return f"Error: {failure.message}"
