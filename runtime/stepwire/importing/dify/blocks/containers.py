"""Iterations and loops.

An iteration becomes the plainest of three that does the same:

    one node with for_each     it holds one simple block
    a subgraph with for_each   its items have no effect but their results
    a drawn loop               they answer, or write variables, which must happen in turn and in the outer state

A loop is always drawn: a condition at its head, its blocks, and a wire back.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

from stepwire.graph.settings import inserting
from stepwire.importing.dify.blocks.control import ELSE
from stepwire.importing.dify.blocks.variables import STOP
from stepwire.importing.dify.conditions import test_of
from stepwire.importing.dify.draft import Converted, Exit, Scope
from stepwire.importing.dify.fields import Selector, Unsupported, selector_of, typed
from stepwire.importing.dify.flow import NEXT, Block
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import constant
from stepwire.importing.dify.values import NOTHING, Value, access, any_of, atom, literal, operand
from stepwire.values import Json

_MOST_ROUNDS = 1_000
_ON_ITEM_ERROR = {"continue-on-error": "null", "remove-abnormal-output": "skip"}
_SIMPLE = ("llm", "code", "template-transform")


class Body(Protocol):
    """Converts what a container holds. Gives the exits that lead nowhere."""

    def __call__(self, scope: Scope, begin: list[Exit], for_each: dict[str, Json] | None = None) -> list[Exit]: ...


class _Results(NamedTuple):
    code: str
    """The list of what the items gave."""
    each: Value


def iteration(site: Site, body: Body) -> None:
    data, flow = site.data, site.draft.flow
    data.ignore("output_type", "iterator_input_type", "parallel_nums")
    items = site.value(data.selector("iterator_selector"))
    if items is NOTHING:
        raise Unsupported("The list that it goes through does not exist. Use a Subgraph node with For each.")
    items = replace(items, code=f"{operand(items.code)} or []" if items.nullable else items.code, present=None)
    output, on_error = data.selector("output_selector"), _ON_ITEM_ERROR.get(data.text("error_handle_mode"))
    concurrency = max(data.number("parallel_nums", 10), 1) if data.get("is_parallel") else 1
    for_each = {"for_each": inserting(items.code), "concurrency": concurrency, "on_item_error": on_error}
    inside = list(flow.inside(site.block))
    if _has_effects(site, inside):
        if concurrency > 1:
            site.differs("Its items run in turn, since they answer or write variables.")
        results = _drawn_iteration(site, body, items, output, on_error)
    elif len(inside) == 1 and _is_simple(inside[0], output) and flow.links[site.block.id]:
        results = _one_node(site, body, items, output, for_each)
    else:
        results = _subgraph(site, body, items, output, for_each)
    site.result.outputs = {"output": _flattened(results, data.get("flatten_output") is not False, on_error == "null")}


def _has_effects(site: Site, inside: list[Block]) -> bool:
    own = {block.id for block in inside}
    targets = (target for target, writes in site.draft.assignments.items() for one in writes if one.block.id in own)
    return any(block.type == "answer" for block in inside) or any(own.isdisjoint(target[:1]) for target in targets)


def _is_simple(block: Block, output: Selector) -> bool:
    raw = block.data.raw
    has_helpers = raw.get("error_strategy") or "jinja2" in str(raw.get("prompt_template"))
    is_plain = output[1:] != ("text",) or not raw.get("structured_output")
    return block.type in _SIMPLE and not has_helpers and is_plain and len(output) == 2 and output[0] == block.id


def _flattened(results: _Results, flattens: bool, has_gaps: bool) -> Value:
    code, each = results
    if each.is_list and flattens:
        flat = f"{operand(code)} | select | sum(start=[])"
        if has_gaps or each.nullable:  # Nothing but nulls is left as it is.
            flat = f"{flat} if {operand(code)} | reject('none') else {code}"
        return Value(flat, each.type, fields=each.fields)
    is_mixed = each.is_list or has_gaps or (each.nullable and (each.optional or each.type != "string"))
    return Value(code, "array[any]" if is_mixed else f"array[{each.type}]", fields=each.fields)


def _begin_body(site: Site, scope: Scope, **outputs: Value) -> None:
    site.draft.converted[site.block.id] = Converted(scope, outputs=outputs)


def _picked(key: str, field: str, for_each: dict[str, Json]) -> str:
    """One field of each result. A failed item's result is null."""
    filled = f" | map('default', {literal({field: None})}, true)" if for_each["on_item_error"] == "null" else ""
    return f"{key}{filled} | map(attribute={literal(field)})"


def _one_node(site: Site, body: Body, items: Value, output: Selector, for_each: dict[str, Json]) -> _Results:
    _begin_body(site, site.scope, item=items.item("item"), index=Value("index", "number"))
    site.draft.ids[output[0]] = site.id
    body(site.scope, [], for_each)
    site.result = replace(site.draft.converted[output[0]])
    site.scope.owners[site.id] = site.block
    each = site.result.outputs.get(output[1]) or Value(access(site.id, output[1]), nullable=True)
    return _Results(site.id if each.code == site.id else _picked(site.id, output[1], for_each), each)


def _subgraph(site: Site, body: Body, items: Value, output: Selector, for_each: dict[str, Json]) -> _Results:
    draft, inner = site.draft, Scope(site.scope)
    given = {"item": items.item("item"), "index": Value("index", "number")}
    wanted = {"item": "current", "index": "position"}
    passed = {name: inner.passed_in(given[name], wanted[name], draft) for name in given if site.is_read(name)}
    _begin_body(site, inner, **passed)
    start, end = draft.name(f"{site.id} start"), draft.name(f"{site.id} done")
    inner.add({"id": start, "type": "start"})
    exits = body(inner, [Exit(start)])
    each = site.value_after_body(output, inner).or_null()
    inner.add({"id": end, "type": "end", "outputs": {"output": inserting(each.code)}})
    inner.wire(exits, end)
    site.add("subgraph", graph=inner, inputs=inner.inputs, **for_each)
    return _Results(_picked(site.id, "output", for_each), each)


def _variable(site: Site, name: str, first: Json, *, is_fixed: bool = True) -> None:
    """A key that has this value whenever the container begins. `first` is a template, unless it `is_fixed`."""
    is_first_time = not site.block.parent or site.block.parent not in site.draft.drawn_loops
    if is_fixed and is_first_time:
        site.scope.state[name] = {"default": first}
    else:
        site.scope.state[name] = {}
        site.helper(f"first {name}", "set", value=constant(first) if is_fixed else first, output=name)


def _drawn(site: Site, body: Body) -> list[Exit]:
    """Adds the head, which has no case yet, and the body."""
    site.draft.drawn_loops.append(site.block.id)
    site.add("condition", cases=[])
    site.result.exits = {NEXT: []}
    return body(site.scope, [Exit(site.id, ELSE)])


def _leave_when(site: Site, test: str) -> None:
    site.scope.nodes[site.id]["cases"].append({"port": "done", "when": test})
    site.result.exits[NEXT].append(Exit(site.id, "done"))


def _drawn_iteration(site: Site, body: Body, items: Value, output: Selector, on_error: str | None) -> _Results:
    draft, scope = site.draft, site.scope
    results, listed = draft.name(f"{site.id} results"), items.code
    source, inside = site.data.selector("iterator_selector"), list(draft.flow.inside(site.block))
    if any(one.block in inside for one in draft.assignments[source]):  # The list changes on the way.
        _variable(site, listed := draft.name(f"{site.id} items"), inserting(items.code), is_fixed=False)
    _variable(site, results, [])
    if on_error:
        _variable(site, failed := draft.name(f"{site.id} failed at"), -1)
    index = f"{results} | length"
    _begin_body(site, scope, item=items.item(f"{atom(listed)}[{index}]"), index=Value(index, "number"))
    earlier = len(scope.nodes)
    exits = _drawn(site, body)
    _leave_when(site, f"{index} >= {operand(listed)} | length")
    each = site.value_after_body(output, scope).or_null()
    entry = f"[{each.code}]" if on_error == "skip" else each.code  # As lists, so that each item has one entry.
    if on_error:
        handled = {source.node for source, _ in scope.wires if source.port == "error"}
        failures = [Exit(node, "error") for node in list(scope.nodes)[earlier + 1 :] if node not in handled]
        noted = site.helper("failed", "set", chained=False, value=inserting(index), output=failed)
        scope.wire(failures, noted)
        exits.append(Exit(noted))
        entry = f"{'[]' if on_error == 'skip' else 'none'} if {failed} == {index} else {entry}"
    collect = site.helper("next", "set", chained=False, value=inserting(f"{results} + [{entry}]"), output=results)
    scope.wire(exits, collect)
    scope.wire([Exit(collect)], site.id, _MOST_ROUNDS)
    return _Results(f"{results} | sum(start=[])" if on_error == "skip" else results, each)


def loop(site: Site, body: Body) -> None:
    draft, data, scope = site.draft, site.data, site.scope
    if data.raw.get("error_handle_mode") == "terminated":
        data.ignore("error_handle_mode")
    outputs = {}
    for variable in data.parts("loop_variables"):
        label, kind = variable.text("label"), variable.text("var_type", "any")
        outputs[label] = Value(name := draft.name(label, "variable"), kind)
        if variable.text("value_type") == "variable":
            first = site.value(selector_of(variable.get("value")))
            outputs[label] = replace(outputs[label], nullable=first.nullable, fields=first.fields)
            _variable(site, name, inserting(first.code), is_fixed=False)
        else:
            _variable(site, name, typed(variable.get("value") if variable.get("value") is not None else "", kind))
    stops = []
    if any(block.type == "loop-end" for block in draft.flow.levels[site.block.id]):
        stops.append(draft.name(f"{site.id} stop"))
        outputs[STOP] = Value(stops[0], "boolean")
        _variable(site, stops[0], False)
    _begin_body(site, scope, **outputs)
    exits = _drawn(site, body)
    data.ignore("logical_operator")
    if data.parts("break_conditions"):
        stops.append(test_of(site, data, "break_conditions", _reader_at_head(site)))
    if stops:
        _leave_when(site, any_of(stops))
    if len(exits) > 1 or exits[0].node == site.id or exits[0].port == "limit":
        scope.wire(exits, tail := site.helper("next", "set", chained=False, value=None))
        exits = [Exit(tail)]
    scope.wire(exits, site.id, min(max(data.number("loop_count", 10), 1), _MOST_ROUNDS) - 1)
    site.result.exits[NEXT].append(Exit(exits[0].node, "limit"))
    site.gives(**outputs)


def _reader_at_head(site: Site) -> Callable[[Selector], Value]:
    """The conditions are also tested before the first round, when the loop's own blocks have no values yet."""

    def read(selector: Selector) -> Value:
        value = site.value_after_body(selector, site.scope)
        is_inner = any(block.id == selector[0] for block in site.draft.flow.levels[site.block.id] if selector)
        made = site.draft.converted.get(selector[0]) if is_inner else None
        return value.only_if(f"{made.key} is defined") if made else value

    return read


CONTAINER_CONVERTERS: dict[str, Callable[[Site, Body], None]] = {"iteration": iteration, "loop": loop}
