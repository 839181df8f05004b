"""A run as a reply in a chat. Tokens are sent ahead only where the graph's shape proves that they are the reply."""

from __future__ import annotations

from collections.abc import AsyncIterator
from functools import lru_cache

from stepwire.engine.events import Event, Token, node_path
from stepwire.engine.spec import Result
from stepwire.graph.chat_binding import reply_output, reply_text
from stepwire.graph.node import Node
from stepwire.graph.program import Program
from stepwire.graph.templates import template
from stepwire.headless.server.errors import HttpError
from stepwire.runs.hosting.live import LiveRun


class StreamedReply:
    """Make it straight after the run was started, so that it hears every token."""

    def __init__(self, program: Program, live: LiveRun | None) -> None:
        self._program, self._live, self._speakers = program, live, speakers(program)
        self._heard: list[str] = []
        self._step, self._sent = "", ""
        if live and self._speakers and not live.transient:
            live.run.listen(self._hear)

    def _hear(self, event: Event) -> None:
        if isinstance(event, Token) and not event.reasoning and node_path(event.step) in self._speakers:
            self._step = self._step or event.step
            if event.step != self._step:
                return
            if event.text:
                self._heard.append(event.text)
            else:
                self._heard.clear()

    async def pieces(self) -> AsyncIterator[str]:
        """The reply as a model writes it, until the run comes to rest."""
        while self._live and not self._live.task.done():
            seen, heard = self._live.events_seen, "".join(self._heard)
            self._heard[:] = [heard]
            # A model's answer is stripped, so white space is held back until something follows it.
            text = heard.strip()
            if len(text) > len(self._sent) and text.startswith(self._sent):
                piece, self._sent = text[len(self._sent) :], text
                yield piece
            await self._live.changed(seen)

    def rest(self, result: Result) -> str:
        text = reply_to(self._program, result)
        if not text.startswith(self._sent):
            raise HttpError(502, f"The model broke off and then gave another reply. It is in run {result.run}.")
        return text[len(self._sent) :]


def reply_to(program: Program, result: Result) -> str:
    if result.status not in ("finished", "waiting"):
        raise HttpError(500, unfinished(result))
    return reply_text(program, result.outputs) if result.status == "finished" else unfinished(result)


def unfinished(result: Result) -> str:
    """Why there are no outputs, for a person or a model to read."""
    if result.status == "waiting":
        questions = " ".join(question["prompt"] for question in result.waiting)
        return f"Run {result.run} is not finished. It waits for a person's answer: {questions}"
    if not result.error:
        return f"Run {result.run} was stopped."
    place = f" at {result.error['node']}" if result.error["node"] else ""
    return f"Run {result.run} failed{place} ({result.error['kind']}): {result.error['message']}"


def history_keys(program: Program) -> list[str]:
    """The keys from which the graph's models read the turns that came before the run."""
    own = {key for node in program.nodes if (key := node.chat_history_key())}
    inner = {f"{node}/{key}" for node, graph in program.included.items() for key in history_keys(graph)}
    return sorted(key for key in own | inner if key in program.conversation_keys or key in program.inputs)


@lru_cache(maxsize=256)
def speakers(program: Program) -> frozenset[str]:
    """The nodes whose answer, once given, is the reply: nothing after them can review, replace or hold it back."""
    output = reply_output(program)
    found = (node for node in program.nodes if node.streams_result() and output and _speaks(program, node, output))
    return frozenset(node.id for node in found)


def _speaks(program: Program, node: Node, output: str) -> bool:
    plan, key = program.plan, node.result_key()
    declared = program.keys.get(key or "")
    if declared and declared.merge != "replace":
        return False
    number = plan.number[node.id]
    later = plan.reach(wire.target for wire in plan.outgoing[number].get("next", ()))
    if not later or number in later or program.catch is not None:
        return False
    return all(_passes_on(program, other, later | {number}, key, output) for other in later)


def _passes_on(program: Program, number: int, chain: set[int], key: str | None, output: str) -> bool:
    """Whether a node after the speaker is sure to let `key` through to the output. `chain` is all of those nodes."""
    plan, node = program.plan, program.nodes[number]
    # A join that also hears from elsewhere may be skipped by a guard on that other branch.
    if node.needs != "any" and any(wire.source not in chain for wire in plan.incoming[number]):
        return False
    if node.role == "end":
        given = node.graph_outputs().get(output)
        return bool(isinstance(given, str) and (parsed := template(given)) and parsed.path == (key,))
    wired = all(port in plan.outgoing[number] for port in node.ports())
    return wired and node.passes_reply_on and key not in set(node.writes())
