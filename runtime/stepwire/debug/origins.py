"""Where values came from: the state at a moment, what had just changed in it, and who wrote any part of it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from stepwire.debug.timeline import Moment, lineage
from stepwire.errors import Failure
from stepwire.graph.templates import MISSING, expression, render, template, texts_in
from stepwire.journal.trace import Trace, TracedStep
from stepwire.values import Json
from stepwire.values.operations import Op
from stepwire.values.requests import CallKind, ModelReply


def state_at(trace: Trace, moment: Moment) -> dict[str, Json]:
    """The state that a branch had at the moment. Inside an item of `for_each`, it includes `item` and `index`."""
    state, holder = trace.state(moment.step, after=moment.after), moment.step.node_step
    item = next((step for step in lineage(moment.step) if step.parent is holder and step.is_item), None)
    if item:
        index, items = index_of(item), items_of(trace, holder)
        if index < len(items):
            state |= {"item": items[index], "index": index}
    return state


def index_of(item: TracedStep) -> int:
    return int(item.step.rpartition("[")[2][:-1])


def items_of(trace: Trace, step: TracedStep) -> list[Json]:
    """The list that a step of `for_each` went through, or an empty one if that cannot be worked out again."""
    with suppress(Failure, LookupError):  # The node may have been given other settings during the run.
        items = render(trace.node_of(step).traits.for_each or [], lambda key: trace.value(step, key))
        return items if isinstance(items, list) else []
    return []


def recent_writers(trace: Trace, moment: Moment) -> dict[str, TracedStep]:
    """The keys that have just changed, and who wrote each: after a step, that step; before it, those that led to it."""
    step = moment.step.node_step
    if moment.after and step is moment.step:
        return {change[0]: step for change in step.changes}
    sources = [trace.by_id[source] for source in step.after]
    written = {key: source for source in sources for key, _, _ in source.changes}
    return written | dict.fromkeys(step.edits or (), step)


def writer_of(trace: Trace, moment: Moment, path: Sequence[str | int]) -> TracedStep | None:
    """The step that wrote a key, or the part of it that the path leads to. None if the graph began with it."""
    key, part = str(path[0]), path[1] if len(path) > 1 else None
    if isinstance(part, int):
        value = trace.value(moment.step, key, after=moment.after)
        newer = len(value) - 1 - part if isinstance(value, list) else 0
        found = trace.write_of_item(moment.step, key, newer, after=moment.after)
    else:
        writes = trace.writes_to(moment.step, key, after=moment.after)
        found = next((one for one in writes if one.op != Op.UPDATE or part is None or part in one.operand), None)
    return trace.by_id[found.by] if found else None


def source_of_output(trace: Trace, name: str) -> tuple[TracedStep, tuple[str | int, ...]] | None:
    """The end step that gave an output, and the state key that the output came from.

    The key is given as a path for `writer_of`. It is empty unless the output reads exactly one key that a step wrote.
    """
    ends = (step for step in reversed(trace.steps) if not step.parent and step.port is None)
    end = next((step for step in ends if isinstance(step.result, dict) and name in step.result), None)
    if end is None:
        return None
    setting = trace.node_of(end).graph_outputs().get(name)
    names = {key for _, text in texts_in(setting) if (parsed := template(text)) for key in parsed.names}
    written = [key for key in names if writer_of(trace, Moment(end, False), (key,))]
    return end, tuple(written) if len(written) == 1 else ()


def about_to_use(trace: Trace, step: TracedStep) -> dict[str, Json]:
    """For a step that has not begun its work: its templates filled in, or the arguments that a model chose for it."""
    if step.parent and not step.in_graph and not step.is_item:
        peers = step.parent.children[: step.parent.children.index(step)]
        asking = next((peer for peer in reversed(peers) if peer.node == CallKind.MODEL and peer.calls), None)
        answer = asking and asking.calls[max(asking.calls)].answer
        if not (asking and answer and answer.value) or step.node == CallKind.MODEL:
            return {}
        reply: ModelReply = answer.value
        wanted = [call["arguments"] for call in reply.get("tool_calls", ()) if call["name"] == step.node]
        earlier = sum(peer.node == step.node and peer.position > asking.position for peer in peers)
        return {"arguments": wanted[earlier]} if earlier < len(wanted) else {}
    state, filled = state_at(trace, Moment(step, False)), {}
    for source in (node := trace.node_of(step)).sources():
        parsed = (expression if source.kind == "expression" else template)(source.text)
        comes_later = {"secrets", "item", "index", *node.local_names(str(source.path[0]))}
        if parsed and parsed.names & comes_later <= state.keys():
            name = source.text if source.kind == "expression" else ".".join(map(str, source.path))
            try:
                filled[name] = parsed.render(lambda key: state.get(key, MISSING))
            except Failure as failure:
                filled[name] = f"(This would fail. {failure.message})"
    return filled
