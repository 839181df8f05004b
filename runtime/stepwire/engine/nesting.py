"""Steps inside a step: the items of `for_each`, and an agent's model and tool calls."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from typing import TYPE_CHECKING

from stepwire.engine.events import StepStarted
from stepwire.engine.removals import REMOVALS
from stepwire.engine.strands import Group, Strand
from stepwire.errors import Abort, Failure
from stepwire.values import Json, brief, measured, type_name
from stepwire.values.operations import Change

if TYPE_CHECKING:
    from stepwire.engine.step import Step


async def one(parent: Step, child: Step) -> Json:
    try:
        result = await _perform(child, parent.strand)
    finally:
        parent.fresh = parent.fresh or child.fresh
    parent.changes += child.changes
    return result


async def each_item(parent: Step) -> list[Json]:
    items = parent.render(parent.traits.for_each)
    if not isinstance(items, list):
        raise Failure("type", f"for_each needs a list, not {type_name(items)}: {brief(items)}.")

    def steps() -> Iterator[Step]:
        for index, item in enumerate(items):
            child = parent.child(f"{parent.step}[{index}]", parent.node, {"item": item, "index": index}, None)
            child.is_item = True
            yield child

    return await together(parent, steps(), len(items), parent.traits.concurrency)


async def together(
    parent: Step, children: Iterator[Step], count: int, at_once: int, settle: bool = False
) -> list[Json]:
    """The children's results, in their order. Their writes become the parent's, in the same order."""
    results: list[Json] = [None] * count
    changes: dict[int, tuple[Change, ...]] = {}
    numbered, fresh, size = enumerate(children), False, (0, 0)

    async def carry(strand: Strand) -> None:
        nonlocal fresh, size
        for index, child in numbered:
            try:
                results[index] = await _perform(child, strand)
                if child.is_item:  # Too large a list is refused before all of it is in memory.
                    size = measured(results[index], *size)
                if child.changes:
                    changes[index] = child.changes
            except Failure as failure:
                if not settle:
                    place = f"Item {index}: " if child.is_item else ""
                    raise Failure(failure.kind, place + failure.message, **failure.detail) from None
                results[index] = failure
            finally:
                fresh = fresh or child.fresh
            if strand.cancelled:
                return

    if count:
        group = Group(parent.run.activity, parent.strand)
        for _ in range(min(count, at_once)):
            group.spawn(carry)
        try:
            await group.wait()
        except Failure as failure:
            if group.awaited:
                failure.detail["calls"] = failure.detail.get("calls", []) + group.awaited
            raise
        finally:
            parent.fresh = parent.fresh or fresh
    parent.changes += _once([change for index in sorted(changes) for change in changes[index]])
    return results


def _once(changes: list[Change]) -> tuple[Change, ...]:
    """Children all see the same state, so what several of them clear is taken away once, before any of them adds."""
    removals = {change[0]: change for change in changes if change[1] in REMOVALS}
    return (*removals.values(), *(change for change in changes if change[1] not in REMOVALS))


async def _perform(step: Step, strand: Strand) -> Json:
    step.strand = strand
    if step.emit:
        step.emit(StepStarted(step.step, step.run.now()))
    try:
        result = await step.perform()
    except Failure as failure:
        step.end("failed", error={"node": step.node.id, **failure.as_json()})
        if not step.work:
            failure.detail.setdefault("step", step.step)
        raise
    except (Abort, asyncio.CancelledError) as cause:
        step.cut_short(cause)
        raise asyncio.CancelledError from None
    step.end("finished", result)
    if step.run.supervisor and not step.replayed:
        await step.run.supervisor.after(step)
    return result
