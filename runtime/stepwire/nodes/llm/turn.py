"""One step of an LLM node: ask the model, run the tools that it calls, and go on until it answers or hands off.

A *round* is one reply that calls tools, with those calls' results. A *correction* sends back an answer that does not
fit the schema. Each request holds the `Prompt`, the rounds so far and the corrections since the last round. The history
is given the user's message, the rounds and the answer, but no examples or corrections.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from stepwire.errors import Failure, counted
from stepwire.graph.attachments import GET_FILE, get_file
from stepwire.graph.context import Context
from stepwire.graph.templates import MISSING, Lookup
from stepwire.nodes.llm.handoffs import Beginning, beginning, received, route_so_far
from stepwire.nodes.llm.prompt import attachments, rendered_prompt, stored_message
from stepwire.nodes.llm.settings import LlmSettings, handoff_result
from stepwire.nodes.llm.tool_use import ToolUse
from stepwire.prompting.chat_history import check_messages, store_summary
from stepwire.prompting.corrections import correction
from stepwire.services.schemas import fitting_value
from stepwire.values import Json, as_text
from stepwire.values.files import FileValue
from stepwire.values.handoffs import HANDOFFS, Handover
from stepwire.values.messages import Message, message
from stepwire.values.requests import CallKind, ModelReply, ModelRequest, model_request


def begin_turn(node: LlmSettings, files: Sequence[FileValue], lookup: Lookup) -> Beginning:
    handover = received(node, lookup)
    prompt = rendered_prompt(node, lookup, is_receiver=handover is not None).with_files(files)
    return beginning(node, prompt, stored_message(node, prompt, files, lookup), handover, lookup)


class Turn:
    def __init__(self, node: LlmSettings, context: Context) -> None:
        self.node, self.context = node, context
        self.lookup = partial(context.read, default=MISSING)
        self.attached = attachments(node, self.lookup)
        self.handover = received(node, self.lookup)
        self.tools = ToolUse(node, context)
        self.summarized = False
        self.corrections: list[Message] = []
        self._begin([one for one in self.attached if not isinstance(one, str)])
        self.route, self.following = route_so_far(node, self.whole_history.turns, self.handover)
        self.sticky = node.sticky or bool(self.handover and self.handover["sticky"])

    def _begin(self, files: list[FileValue]) -> None:
        self.began = begin_turn(self.node, files, self.lookup)
        self.prompt, self.whole_history, self.tools.idle = self.began.prompt, self.began.prompt.history, self.began.idle

    async def run(self) -> Json:
        if any(isinstance(one, str) for one in self.attached):
            self._begin(await self._attached_files())
        if self.following and (port := self.route.get(self.node.id)) in self.node.handoff_ports():
            self.context.note(why="the last message went this way, so no model was asked", ended="handoff")
            return self.hand_off(port, following=True)
        await self._apply_window()
        if self.node.tools:
            await self.tools.describe()
        rounds = corrected = 0
        while True:
            reply = await self._ask()
            if self.node.is_agent() and reply.get("tool_calls"):
                if rounds >= self.node.rounds and not self.tools.only_hands_off(reply):
                    self.context.note(why=f"reached the limit of {rounds} rounds", ended="rounds")
                    raise Failure("loop_limit", f"The model had no answer after {rounds} rounds of tool calls.")
                rounds, self.corrections = rounds + 1, []
                if port := await self.tools.play_round(reply):
                    self.context.note(why="the model handed the conversation off", ended="handoff")
                    return self.hand_off(port)
                continue
            try:
                result = self._result(reply["text"])
            except Failure as failure:
                unfit = failure.kind == "invalid_output"
                # Some models fall silent once tools have acted, and that work should not be lost.
                if not (unfit or rounds or self.handover) or corrected == self.node.corrections:
                    raise
                corrected += 1
                self.corrections += correction(reply["text"], failure) if unfit else [message("user", "Now answer.")]
                continue
            if self.node.is_agent():
                self.context.note(why=f"answered after {counted(rounds, 'round')} of tool calls", ended="answer")
            self.answer(result)
            return result

    def answer(self, result: Json) -> None:
        """End the turn."""
        node, answer = self.node, message("assistant", as_text(result))
        if (
            self.sticky
            and self.handover
            and (route := {name: to for name, to in self.route.items() if name != node.id})
        ):
            answer["route"] = route
        if self.summarized and not (node.summarize and node.for_each is None):
            answer = self.whole_history.with_note(answer, self.prompt.history, node.model or "")
        self._record([*self.tools.rounds, answer])
        if self.handover:
            self.context.write(HANDOFFS, None)

    def hand_off(self, port: str, *, following: bool = False) -> Json:
        """Pass the turn on. Gives the step's result."""
        node, context, plan = self.node, self.context, self.context.program.plan
        if not following:
            self._record(self.tools.rounds)
        wires = plan.outgoing[plan.number[node.id]].get(port, ()) if node.id in plan.number else ()
        handover = Handover(
            to=[plan.ids[wire.target] for wire in wires],
            history=node.history,
            messages=[*self.began.said, *self.tools.rounds],
            made_from=self.began.made_from,
            idle=self.tools.idle,
            route=self.route | {node.id: port},
            sticky=self.sticky,
            following=following,
        )
        context.write(HANDOFFS, handover)
        if node.id not in context.program.keys and node.output is None and self.lookup(node.id) is not MISSING:
            context.take_away(node.id)  # Its answer from an earlier round must not pass for this one's.
        return handoff_result(port)

    def _record(self, messages: list[Message]) -> None:
        """Add to the history what it lacks of the turn so far, and these messages."""
        node = self.node
        if node.history and node.record:
            if self.summarized and node.summarize and node.for_each is None:
                store_summary(self.context, node.history, self.prompt.history)
            self.context.write(node.history, [*self.began.said[self.began.stored :], *messages], extend=True)

    def _result(self, text: str) -> Json:
        if self.node.output_schema is not None:
            return fitting_value(text, self.node.output_schema)
        if not text:
            raise Failure("model", "The model's answer was empty.")
        return text

    async def _attached_files(self) -> list[FileValue]:
        return [
            await self.context.nested(GET_FILE, partial(get_file, one)) if isinstance(one, str) else one
            for one in self.attached
        ]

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
            since = [*self.tools.rounds, *self.corrections]
            request = model_request(self.node.model_options(), self.prompt.messages(since))
            try:
                if not self.node.is_agent():
                    return await _call_model(request, self.context)
                if offered := self.tools.offered():
                    request["tools"] = list(offered.values())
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
        else:
            return self.tools.shorten()
        return True


async def _call_model(request: ModelRequest, context: Context) -> ModelReply:
    return await context.call(CallKind.MODEL, request)
