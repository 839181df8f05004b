"""New runs made from a moment of an old one: with a value changed, or of one node alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

from stepwire.debug.timeline import Moment
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.graph.file import FORMAT, Document, read_document
from stepwire.graph.settings import RESERVED
from stepwire.graph.validation import parse_node
from stepwire.journal.trace import Trace, TracedStep
from stepwire.values import Json

ALONE = "alone"
"""The label of a run of one node: that node's path."""
_LENT = ("tools", "secrets", "access")
_OF_A_VALUE = ("type", "merge", "default")


def replaced(value: Json, path: Sequence[str | int], new: Json) -> Json:
    """A copy of the value with one part of it replaced."""
    if not path:
        return new
    copy = list(value) if isinstance(value, list) else dict(value)
    copy[path[0]] = replaced(value[path[0]], path[1:], new)  # type: ignore[index]
    return copy


def fork_with(trace: Trace, moment: Moment, key: str, value: Json) -> RunSpec:
    """What to ask of a rerun, for it to go as this run did until the moment, and on from there with this value."""
    step = moment.step.node_step
    if not moment.after or step is not moment.step or step.ended is None:
        return RunSpec(edits={step.step: {key: value}})
    is_result = step.status == "finished" and key == trace.node_of(step).result_key()
    if is_result and [change[1] for change in step.changes if change[0] == key] == ["set"]:
        return RunSpec(results={step.step: value})
    following = [later for later in islice(trace.steps, step.position, None) if step.step in later.after]
    in_line = [len(later.after) for later in following] == [1]
    if not in_line and (spec := _made_by(step, trace.node_of(step).result_key(), key, value)):
        return spec
    # With a join among them, a later edit would also undo what its other branches wrote.
    direct = [later for later in following if len(later.after) == 1] or following or [step]
    return RunSpec(edits={later.step: {key: value} for later in direct})


def _made_by(step: TracedStep, result_key: str | None, key: str, value: Json) -> RunSpec | None:
    """Have the step itself leave the value, where an edit after it would be made on each branch, or after a join."""
    result = step.result
    if step.status != "finished" or any(change[0] != result_key for change in step.changes):
        return None
    match step.changes[0][1] if key == result_key else None, value:
        case None, _:
            pass
        case "append", [*earlier, last]:
            value, result = earlier, last
        case "extend", list():
            cut = max(len(value) - len(result), 0)
            value, result = value[:cut], value[cut:]
        case "sum", int() | float():
            value -= result
        case _:
            return None
    return RunSpec(edits={step.step: {key: value}}, results={step.step: result} if result_key else {})


def alone(document: Document, path: Path, address: str, state: Mapping[str, Json]) -> tuple[Document, Path, RunSpec]:
    """A graph that runs one node on the given state, the path that it stands at, and the run's spec.

    The rest of the graph may be unfinished.
    """
    *scope, name = address.split("/")
    for outer in scope:
        included = _node(document, outer)["graph"]
        if isinstance(included, str):
            document = read_document(path := path.parent / included)
        else:
            document = included | {key: _lent(document, included, key) for key in _LENT if key in document}
    settings = _node(document, name)
    node = parse_node(settings)
    if node.role in ("start", "catch") or node.type == "aggregator":
        raise UsageError(f"'{name}' has no work of its own: it depends on the branches around it. Run to it instead.")
    values = {key: value for key, value in state.items() if key not in ("item", "index")}
    declared = document.get("state", {})
    keys = {*declared, *values, *node.reads()}.difference(RESERVED)
    first, last = (f"_{word}" if name == word else word for word in ("start", "done"))
    nodes = [{"id": first, "type": "start"}, settings]
    edges = [{"from": first, "to": name}]
    if node.role != "end":
        key = node.result_key()
        nodes.append({"id": last, "type": "end", "outputs": {key: f"{{{{ {key} }}}}"} if key else {}})
        edges += [{"from": name, "port": port, "to": last} for port in node.ports()]
    graph = {
        "format": FORMAT,
        "name": f"{name} alone",
        **{key: document[key] for key in (*_LENT, "limits") if key in document},
        "state": {key: {k: v for k, v in declared.get(key, {}).items() if k in _OF_A_VALUE} for key in sorted(keys)},
        "nodes": nodes,
        "edges": edges,
    }
    return graph, path, RunSpec(edits={f"{first}#1": values}, labels={ALONE: address})


def _node(document: Document, name: str) -> Json:
    found = next((node for node in document["nodes"] if node.get("id") == name), None)
    if found is None:
        raise UsageError(f"The graph has no node '{name}'.")
    return found


def _lent(outer: Document, inner: Document, key: str) -> Json:
    if key == "access" or key not in inner:
        return inner.get(key, outer[key])
    return outer[key] + inner[key] if key == "secrets" else outer[key] | inner[key]
