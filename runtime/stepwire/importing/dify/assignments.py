"""What the assigner blocks write, in both versions of that block."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from typing import NamedTuple

from stepwire.importing.dify.fields import Selector, Unsupported
from stepwire.importing.dify.flow import Block, Flow
from stepwire.values import Json

MAX_ASSIGNMENTS = 1_000


class Assignment(NamedTuple):
    block: Block
    target: Selector
    operation: str
    value: Json
    is_variable: bool
    """Whether `value` is a selector."""
    is_checked: bool
    """The second version skips null, and refuses a value of another type. The first writes anything."""


def assignments_of(block: Block) -> list[Assignment]:
    data = block.data
    if "items" not in data.raw:
        target, source = data.selector("assigned_variable_selector"), data.get("input_variable_selector")
        return [Assignment(block, target, data.text("write_mode"), source, is_variable=True, is_checked=False)]
    found = []
    for item in data.parts("items"):
        item.ignore("write_mode")
        target, is_variable = item.selector("variable_selector"), item.text("input_type") == "variable"
        found.append(Assignment(block, target, item.text("operation"), item.get("value"), is_variable, is_checked=True))
    return found


def by_variable(flow: Flow) -> dict[Selector, list[Assignment]]:
    found = defaultdict(list)
    for block in flow.of_type("assigner"):
        with suppress(Unsupported):  # The block becomes a placeholder in its turn.
            for assignment in assignments_of(block):
                found[assignment.target].append(assignment)
    if sum(map(len, found.values())) > MAX_ASSIGNMENTS:
        raise Unsupported(f"It has more than {MAX_ASSIGNMENTS:,} assignments.")
    return found
