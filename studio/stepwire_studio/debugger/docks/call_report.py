"""Writes out what a step asked of a model, a tool or a person, and what it was answered."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from stepwire.engine.calls import Usage
from stepwire.engine.questions import question_of
from stepwire.errors import counted, duration
from stepwire.journal.trace import TracedCall, TracedStep
from stepwire.settings import model_label
from stepwire.values import Json
from stepwire.values.files import is_file
from stepwire.values.messages import FunctionCall, Message, files_of, role_of, text_of, tool_calls_of
from stepwire.values.requests import ASKS_A_PERSON, CallKind, ModelReply, ModelRequest, RequestedCall
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.docks.value_sheet import ValueSheet
from stepwire_studio.debugger.questions.asked import write_call
from stepwire_studio.debugger.viewers.value_viewer import show_value
from stepwire_studio.richtext import Span, aside, link

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_MOST, _MOST_MESSAGES = 30, 8
_SOURCES = {
    "reused": "Reused from the earlier run: the request was the same.",
    "cache": "Answered from the cache.",
    "stale": "The call failed, and an expired cached answer stood in.",
}
_TOLD = {"why", "held", "pinned", "stale", "sent", "printed", "traceback", "failed_attempts", "turned_away", "ended"}
_TOLD |= {"files_read", "files_left", "adjusted", "warning", "unread", "rate_limit_seconds"}
"""The notes that have a place of their own in the report, or none. Any other is listed by its name."""


class CallReport:
    def __init__(self, run: RunMirror, step: TracedStep, sheet: ValueSheet) -> None:
        self._run, self._step, self._sheet = run, step, sheet

    def write(self, call: TracedCall) -> None:
        sheet, started, answer = self._sheet, call.started, call.answer
        request, notes = started.request, (answer and answer.notes) or {}
        if started.kind == CallKind.DESCRIBE and not (answer and answer.error):
            return
        if started.kind == CallKind.MODEL:
            self._exchange(call, notes.get("sent") or request["messages"])
        elif started.kind in ASKS_A_PERSON:
            if proposed := question_of(started).get("call"):
                sheet.section("Asked to allow")
                with sheet.card():
                    write_call(sheet, proposed)
            else:
                sheet.titled("Asked", request["prompt"])
            if answer and not answer.error:
                self._sheet.titled("Answer", answer.value, "success")
        else:
            self._request(started.kind, request)
            if answer and not answer.error:
                self._sheet.titled("Answer", answer.value, "success")
        if answer and answer.source in _SOURCES:
            sheet.say(aside(_SOURCES[answer.source], "teal"), above=5)
        if failed := notes.get("failed_attempts"):
            sheet.section("Attempts")
            for number, error in enumerate(failed[-_MOST:], max(len(failed) - _MOST, 0) + 1):
                sheet.say(aside(f"{number}.  "), Span(wording.one_line(error["message"], 300), "danger"))
            outcome = "failed too" if answer and answer.error else "answered"
            sheet.say(aside(f"{len(failed) + 1}.  "), Span(outcome))
        self.notes(notes)

    def _request(self, kind: str, request: dict[str, Json]) -> None:
        if kind == CallKind.CODE:
            self._sheet.titled("Code", request["source"], mono=True)
            if request["inputs"]:
                self._sheet.titled("Inputs", request["inputs"])
            return
        is_tool = kind == CallKind.TOOL
        self._sheet.section("Call" if is_tool else kind, aside(f"   {request['tool']}" if is_tool else ""))
        with self._sheet.card():
            self._sheet.value("Request", request.get("args", request) if is_tool else request, exact=True)

    def _exchange(self, call: TracedCall, messages: list[Message]) -> None:
        """One call to a model: the messages as they were sent, and the reply or what has streamed of it."""
        sheet, answer = self._sheet, call.answer
        request: ModelRequest = call.started.request
        reply: ModelReply | None = answer.value if answer else None
        sent = {**request, "messages": _without_reasoning_state(messages)}
        exact = link("exact request", partial(show_value, sheet, "Request", sent), small=True)
        sheet.section("Sent", aside("   "), exact)
        if (left_out := len(messages) - _MOST_MESSAGES) > 0:
            sheet.say(aside(f"{counted(left_out, 'earlier message')} are in the exact request."))
        for message in messages[-_MOST_MESSAGES:]:
            with sheet.card():
                sheet.say(Span(str(role_of(message)), "violet", strong=True, small=True))
                self._message(text_of(message), [one["function"] for one in tool_calls_of(message)], exact=True)
                sheet.files([file for file in files_of(message)[:_MOST] if is_file(file)])
        settings = dict(request.get("parameters") or {})
        if tools := request.get("tools"):
            settings["tools"] = [tool["name"] for tool in tools]
        model = model_label((reply and reply.get("model")) or call.started.version)
        facts = [model, wording.named_values(settings), "with a schema" if "schema" in request else ""]
        sheet.say(aside(" · ".join(filter(None, facts))), above=5)
        for sentence in ((answer and answer.notes) or {}).get("adjusted", ())[:_MOST]:
            sheet.say(aside(sentence, "warning"), above=3)
        if not answer and (stream := self._run.streams.get(self._step.step)):
            reply = {"text": stream.text[-3000:], "reasoning": stream.reasoning}
        if reply and reply.get("reasoning"):
            self._sheet.titled("Reasoning", reply["reasoning"])
        if reply and (answer or reply["text"]):
            usage = answer and answer.usage
            sheet.section("Reply", aside(f"   {_tokens(usage)}" if usage else ""))
            with sheet.card("success" if answer else "info"):
                self._message(reply["text"], reply.get("tool_calls", ()))

    def _message(self, text: str, calls: Sequence[FunctionCall | RequestedCall], exact: bool = False) -> None:
        if text or not calls:
            self._sheet.value("Message", text, exact=exact)
        for call in calls[:_MOST]:
            arguments = wording.one_line(call["arguments"], 600)
            self._sheet.say(Span(f"{call['name']} ", "teal", strong=True, mono=True), Span(arguments, mono=True))

    def notes(self, notes: dict[str, Json]) -> None:
        if waited := notes.get("rate_limit_seconds"):
            self._sheet.say(aside(f"Waited {duration(waited)} for a rate limit."), above=5)
        if notes.get("printed"):
            self._sheet.titled("Printed", notes["printed"], mono=True)
        if notes.get("traceback"):
            self._sheet.titled("Traceback", notes["traceback"], mono=True)
        for name, value in notes.items():
            if name not in _TOLD:
                self._sheet.say(
                    aside(f"{name.replace('_', ' ').capitalize()}: {wording.one_line(value, 400)}"), above=5
                )


def _tokens(usage: Usage) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    return f"{usage.input_tokens:,} tokens in{cached}, {usage.output_tokens:,} out"


def _without_reasoning_state(messages: list[Message]) -> list[Json]:
    """It is the provider's own sealed record, and says nothing to a reader."""
    return [{name: "…" if name == "reasoning_state" else part for name, part in one.items()} for one in messages]
