"""What a `for_each` makes of its failed items, where `on_item_error` lets the others go on."""

from __future__ import annotations

from typing_extensions import TypedDict

from stepwire.engine.step import Step
from stepwire.engine.writes import change_for
from stepwire.errors import Failure, counted
from stepwire.graph.node import item_errors_key
from stepwire.values import Json, storable


class FailedItem(TypedDict):
    index: int
    item: Json
    kind: str
    message: str


def without_failures(step: Step, items: list[Json], outcomes: list[Json]) -> list[Json]:
    """The step's result. Each outcome is an item's result or its Failure; the failures are written to the state."""
    failed = [
        FailedItem(index=index, item=items[index], kind=outcome.kind, message=outcome.message)
        for index, outcome in enumerate(outcomes)
        if isinstance(outcome, Failure)
    ]
    key, skips = item_errors_key(step.node.id), step.node.traits.on_item_error == "skip"
    step.changes += (change_for(step.scope.program.key_rules, key, storable(failed), False),)
    if failed:
        count = f"{len(failed):,} of {counted(len(items), 'item')} failed."
        remedy = f"The key '{key}' lists them, and a rerun tries only those again."
        step.note(warning=f"{count} {remedy} Item {failed[0]['index']}: {failed[0]['message']}")
    if skips:
        return [outcome for outcome in outcomes if not isinstance(outcome, Failure)]
    return [None if isinstance(outcome, Failure) else outcome for outcome in outcomes]
