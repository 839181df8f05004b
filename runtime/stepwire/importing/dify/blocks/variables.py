"""The blocks that write variables, or pick among them."""

from __future__ import annotations

from dataclasses import replace

from stepwire.graph.settings import inserting
from stepwire.importing.dify.assignments import Assignment, assignments_of
from stepwire.importing.dify.fields import Fields, Selector, Unsupported, empty_of, selector_of, typed
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import constant
from stepwire.importing.dify.values import NOTHING, Value, access, all_of, atom, literal, operand
from stepwire.values import Json, brief

STOP = "<stop>"
"""The output of a loop that says whether one of its exit blocks has run."""


def assigner(site: Site) -> None:
    """A node writes one key, so each further assignment is a helper."""
    settings = [_set(site, assignment) for assignment in assignments_of(site.block)]
    site.add("set", **(settings[0] if settings else {"value": None}))
    for one in settings[1:]:
        site.helper(one["output"], "set", **one)


def _set(site: Site, assignment: Assignment) -> dict[str, Json]:
    target, operation = site.value(assignment.target), assignment.operation
    name, declared = target.code, site.scope.state.get(target.code)
    if declared is None or declared.get("constant"):
        raise Unsupported(f"It writes {'.'.join(assignment.target)}, which is no variable. Use a Set node.")
    appends = declared.get("merge") == "append"
    if not appends:
        _report_races(site, assignment.target, name)
    without_value = {
        "clear": literal(empty_of(target.type)),
        "remove-first": f"{name}[1:]",
        "remove-last": f"{name}[:-1]",
    }
    if operation in without_value:
        return {"value": inserting(without_value[operation]), "output": name}
    if assignment.is_variable:
        source = site.value(selector_of(assignment.value))
        if source is NOTHING:
            raise Unsupported("The variable that it reads does not exist. Use a Set node.")
        source = source.or_null() if site.block.parent else source
    else:
        value = typed(assignment.value, target.item("").type if operation == "append" else target.type)
        if operation in ("over-write", "set"):
            return {"value": constant(value), "output": name}
        source = Value(literal(value))
    given = operand(source.code)
    changes = {
        **dict.fromkeys(("over-write", "set"), source.code),
        **{f"{sign}=": f"{name} {sign} {given}" for sign in "+-*/"},
        "append": f"[{source.code}]" if appends else f"{name} + [{source.code}]",
        "extend": source.code if appends else f"{name} + {given}",
    }
    if operation not in changes:
        raise Unsupported(f"It has the operation {brief(operation)}. Use a Set node.")
    change = changes[operation]
    if assignment.is_checked and source.nullable:
        change = f"{operand(change)} if {given} is not none else {'[]' if appends else name}"
    elif appends and operation == "append":
        return {"value": inserting(source.code), "output": name}
    return {"value": inserting(change), "output": name} | ({"write": "extend"} if appends else {})


def _report_races(site: Site, variable: Selector, name: str) -> None:
    if other := site.first_beside(one.block for one in site.draft.assignments[variable]):
        rival = site.draft.ids[other.id]
        site.differs(f"It and {rival} write {name} at the same time. If they differ, the run fails: wire them in turn.")


def loop_end(site: Site) -> None:
    """The round goes on to its end, as in Dify, and no other begins."""
    if (stop := site.value((site.block.parent or "", STOP))) is NOTHING:
        raise Unsupported("It ends a loop, but is in none. Delete it.")
    site.add("set", value=True, output=stop.code)


def aggregator(site: Site) -> None:
    data, settings = site.data, site.data.part("advanced_settings")
    data.ignore("output_type", "variables")
    settings.ignore("groups")
    if not settings.get("group_enabled"):
        first = _first_that_exists(site, data)
        site.add("set", value=inserting(first.code))
        site.gives(output=replace(first, code=site.id))
        return
    groups = {group.text("group_name"): _first_that_exists(site, group) for group in settings.parts("groups")}
    site.add("set", value={name: {"output": inserting(first.code)} for name, first in groups.items()})
    for name, first in groups.items():
        site.gives(**{name: Value(access(site.id, name), "object", fields={"output": replace(first, optional=False)})})


def _first_that_exists(site: Site, group: Fields) -> Value:
    group.ignore("output_type", "groupId")
    selectors = list(map(selector_of, group.items("variables")))
    values = [value for value in map(site.value, selectors) if value is not NOTHING]
    tests = [
        all_of([value.present, f"{operand(value.code)} is not none" if value.optional else None]) for value in values
    ]
    paths = site.draft.paths[site.block.parent]
    sources = [selector[0] for selector in selectors if len(selector) == 2 and selector[0] in paths.handles]
    one_exists = None in tests or (
        not any(value.optional for value in values)
        and len(values) == len(selectors)
        and all(any(paths.has_ended_by(source, link) for source in sources) for link in paths.incoming[site.block.id])
    )
    choices = []
    for value, test in zip(values, tests, strict=True):
        choices.append(f"{operand(value.code)} if {test}" if test else atom(value.code))
        if test is None:
            break
    else:
        choices.append("none")
    kinds = {value.type for value in values}
    nullable = not one_exists or any(value.nullable and not value.optional for value in values)
    kind = kinds.pop() if len(kinds) == 1 else "any"
    return Value(" else ".join(choices), kind, nullable, optional=not one_exists)
