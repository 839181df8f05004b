"""New runs made from a moment of an old one: a fork, with one value changed, or a run of one node alone.

A spec can set a value in two ways: `edits` puts it in the state *before* a step, and `results` stands in for a step.
A user also changes values *after* a step, and `fork_with` translates that, so that the change is made exactly once:

    the key is the step's own result      replace that result
    one step follows, and is no join      edit before that step
    branches part or meet here            edit before the step itself, and keep its result (`_set_by_step_itself`)
    failing those                         edit before each step that follows
"""

from __future__ import annotations

from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Final, NamedTuple

from stepwire.debug.timeline import Moment
from stepwire.engine.spec import RunSpec
from stepwire.errors import UsageError
from stepwire.graph.file import FORMAT, Document, read_document
from stepwire.graph.registry import included_in
from stepwire.graph.settings import RESERVED
from stepwire.graph.validation import parse_node
from stepwire.journal.trace import Trace, TracedStep
from stepwire.values import Json
from stepwire.values.operations import Op

if TYPE_CHECKING:  # The window imports this module at launch, and needs the journal only later.
    from stepwire.debug.run_mirror import RunMirror

ALONE: Final = "alone"
"""The label of a run of one node: that node's path."""
_INHERITED = ("tools", "secrets", "access")
"""What an inline subgraph takes from the graph around it."""
_KEPT_OF_A_KEY = ("type", "merge", "default")
"""Without `input` and `scope`, a key is not asked for, and is not written to a conversation."""


class SetValue(NamedTuple):
    """A value that the user put into a run, by a fork or in a pause."""

    step: str
    key: str | None
    """The state key that is set before the step. None if the value stands in for the step's result."""
    value: Json


def set_values(run: RunMirror) -> list[SetValue]:
    """Those that a rerun keeps. The run may not have come to all of their steps."""
    edits = run.spec.edits | {name: step.edits or {} for name, step in run.timeline.edited.items()}
    found = [SetValue(step, key, value) for step, values in edits.items() for key, value in values.items()]
    return found + [SetValue(step, None, result) for step, result in run.spec.results.items()]


def without_overwrites(run: RunMirror, fork: RunSpec) -> RunSpec:
    """A fork keeps the run's set values. Leave out those that would later overwrite what the fork itself sets."""
    steps = run.trace.by_id
    changed = [(steps[step], key) for step, values in fork.edits.items() for key in values]
    changed += [(steps[step], run.trace.node_of(steps[step]).result_key() or "") for step in fork.results]

    def overwrites(old: SetValue) -> bool:
        if not (later := steps.get(old.step)):
            return False
        earlier = [key for step, key in changed if step.position < later.position and step.parent is later.parent]
        return old.key in earlier

    if not any(map(overwrites, values := set_values(run))):
        return fork
    spec = RunSpec(keep_set_values=False, results=run.spec.results | fork.results)
    for old in values:
        if old.key is not None and not overwrites(old):
            spec.edits.setdefault(old.step, {})[old.key] = old.value
    for step, edit in fork.edits.items():
        spec.edits.setdefault(step, {}).update(edit)
    return spec


def fork_with(trace: Trace, moment: Moment, key: str, value: Json) -> RunSpec:
    """The changes for a rerun that goes as this run did up to the moment, and on from there with this value."""
    step = moment.step.node_step
    if not moment.after or step is not moment.step or step.ended is None:
        return RunSpec(edits={step.step: {key: value}})
    is_result = step.status == "finished" and key == trace.node_of(step).result_key()
    if is_result and [change[1] for change in step.changes if change[0] == key] == [Op.SET]:
        return RunSpec(results={step.step: value})
    following = [later for later in islice(trace.steps, step.position, None) if step.step in later.after]
    in_line = len(following) == 1 and len(following[0].after) == 1
    if not in_line and (spec := _set_by_step_itself(step, trace.node_of(step).result_key(), key, value)):
        return spec
    # With a join among them, a later edit would also undo what its other branches wrote.
    direct = [later for later in following if len(later.after) == 1] or following or [step]
    return RunSpec(edits={later.step: {key: value} for later in direct})


def _set_by_step_itself(step: TracedStep, result_key: str | None, key: str, value: Json) -> RunSpec | None:
    """Changes after which the key has this value when the step ends. None if the step's writes cannot be undone so.

    If the step added to the key, the value is split into what came before the step and what the step adds.
    """
    result = step.result
    if step.status != "finished" or any(change[0] != result_key for change in step.changes):
        return None
    match step.changes[0][1] if key == result_key else None, value:
        case None, _:
            pass
        case Op.APPEND, [*earlier, last]:
            value, result = earlier, last
        case Op.EXTEND, list():
            cut = max(len(value) - len(result), 0)
            value, result = value[:cut], value[cut:]
        case Op.SUM, int() | float():
            value -= result
        case _:
            return None
    return RunSpec(edits={step.step: {key: value}}, results={step.step: result} if result_key else {})


def alone(
    document: Document, path: Path, address: str, state: Mapping[str, Json], settings: Json = None
) -> tuple[Document, Path, RunSpec]:
    """A graph that runs one node on the given state, the path that it stands at, and the run's spec.

    The rest of the graph may be unfinished. The node has usually run before, so the run asks before a side effect.
    Any `settings` stand in for the node's own.
    """
    *scope, name = address.split("/")
    names = iter(scope)
    for outer in names:  # A graph tool takes two names: the calling node's, and then its own.
        _, included = included_in(_node(document, outer)) or ("", _graph_tool(document, next(names, "")))
        if isinstance(included, str):
            document = read_document(path := path.parent / included)
        else:
            document = included | {key: _inherited(document, included, key) for key in _INHERITED if key in document}
    settings = settings or _node(document, name)
    node = parse_node(settings)
    if node.role in ("start", "catch") or node.reads_arrivals:
        raise UsageError(f"'{name}' has no work of its own: it depends on the branches around it. Run to it instead.")
    values = {key: value for key, value in state.items() if key not in ("item", "index")}
    declared = document.get("state", {})
    keys = {*declared, *values, *node.reads()}.difference(RESERVED)
    first, last = (f"_{word}" if name == word else word for word in ("start", "done"))
    nodes = [{"id": first, "type": "start"}, settings]
    edges = [{"from": first, "to": name}]
    if node.role != "end":
        key = node.result_key()
        result = f"{key} | default(none)" if node.handoff_ports() else key
        nodes.append({"id": last, "type": "end", "outputs": {key: f"{{{{ {result} }}}}"} if key else {}})
        edges += [{"from": name, "port": port, "to": last} for port in node.ports()]
    graph = {
        "format": FORMAT,
        "name": f"{name} alone",
        **{key: document[key] for key in (*_INHERITED, "limits") if key in document},
        "state": {key: {k: v for k, v in declared.get(key, {}).items() if k in _KEPT_OF_A_KEY} for key in sorted(keys)},
        "nodes": nodes,
        "edges": edges,
    }
    return graph, path, RunSpec(edits={f"{first}#1": values}, labels={ALONE: address}, ask_before_effects=True)


def _node(document: Document, name: str) -> Json:
    found = next((node for node in document.get("nodes", ()) if node.get("id") == name), None)
    if found is None:
        raise UsageError(f"The graph has no node '{name}'.")
    return found


def _graph_tool(document: Document, name: str) -> Json:
    return document.get("tools", {}).get(name, {}).get("graph", {})


def _inherited(outer: Document, inner: Document, key: str) -> Json:
    if key == "access" or key not in inner:
        return inner.get(key, outer[key])
    return outer[key] + inner[key] if key == "secrets" else outer[key] | inner[key]
