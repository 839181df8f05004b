"""`trace` and `diff`."""

from __future__ import annotations

import asyncio
import shutil
from argparse import Namespace
from collections.abc import Mapping

from stepwire.debug.decisions import tried_cases
from stepwire.engine.events import node_path
from stepwire.errors import UsageError, counted, duration, suggestion
from stepwire.headless import console
from stepwire.headless.temporal import cluster_for
from stepwire.journal.diff import Comparison, Difference, Row, compare, readable
from stepwire.journal.mermaid import path_mermaid
from stepwire.journal.order import in_causal_order
from stepwire.journal.report import Reporter, stored_trace
from stepwire.journal.skips import missed_outputs
from stepwire.journal.store import default_journal
from stepwire.journal.trace import TracedStep
from stepwire.values import Json, brief
from stepwire.values.files import described, is_file

_MOST_LATER_STEPS = 40


def trace(options: Namespace) -> int:
    if cluster := cluster_for(options.temporal, options.namespace, options.queue):
        asyncio.run(cluster.refresh(options.run))
    stored = default_journal().open(options.run)
    traced = stored_trace(stored)
    if options.mermaid:
        console.show(path_mermaid(traced))
        return console.FINISHED
    steps = traced.steps if options.json else in_causal_order(traced)
    if options.step:
        steps = [step for step in steps if options.step in (step.step, node_path(step.step))]
        if not steps:
            hint = suggestion(options.step, traced.program.plan.ids)
            raise UsageError(f"Run {stored.id} has no step '{options.step}'.{hint}")
    reporter = Reporter(traced, options.full or bool(options.step and len(steps) == 1))
    width = shutil.get_terminal_size((160, 0)).columns
    for step in steps:
        if console.reader_left:
            break
        if options.json:
            cases = [case._asdict() for case in tried_cases(traced, step)] if options.step else []
            console.show_json(reporter.report(step) | ({"cases": cases} if cases else {}))
        elif options.step or options.full:
            tried = "".join(f"\ncase {case}" for case in tried_cases(traced, step)) if options.step else ""
            console.show(readable(_without_blanks(reporter.report(step))) + tried + "\n")
        else:
            console.show(_step_line(step, width))
    for missed in missed_outputs(traced) if not (options.json or options.step) else ():
        console.tell(f"Warning: {missed}")
    return console.FINISHED


def _without_blanks(report: Mapping[str, Json]) -> dict[str, Json]:
    shown = {name: value for name, value in report.items() if value or (name == "result" and value is not None)}
    if "calls" in shown:
        shown["calls"] = [_without_blanks(call) for call in shown["calls"]]
    if "usage" in shown and not shown["usage"]["tokens"]:
        del shown["usage"]
    return shown


def _step_line(step: TracedStep, width: int) -> str:
    depth = step.step.count("/") + step.step.count("[")
    own = step.step[len(step.parent.step) :].lstrip("/") if step.parent else step.step
    took = "reused" if step.reused else "" if step.seconds is None else duration(step.seconds)
    line = f"{'  ' * depth + own:28} {step.status:9} {took:>7}  "
    notes, tokens = step.notes or {}, step.usage.tokens
    facts = [
        step.port not in (None, "next") and f"→ {step.port}",
        tokens and f"{tokens:,} tokens",
        notes.get("pinned") and "(mocked)",
        step.error and f"{step.error['kind']}: {step.error['message']}",
        step.result not in (None, step.port) and _result_text(step.result, width),
        notes.get("why") and f"({notes['why']})",
    ]
    return (line + console.one_line(" ".join(str(fact) for fact in facts if fact), max(20, width - len(line)))).rstrip()


def _result_text(result: Json, width: int) -> str:
    return described(result) if is_file(result) else brief(result, width)


def diff(options: Namespace) -> int:
    journal = default_journal()
    right = journal.open(options.other or options.run)
    if (earlier := options.run if options.other else right.spec.parent) is None:
        raise UsageError(f"Run {right.id} is not a rerun, so name a second run to compare it with.")
    left = journal.open(earlier)
    comparison = compare(stored_trace(left), stored_trace(right))
    differing = [row for row in comparison.rows if row.differences]
    first = None if comparison.first is None else comparison.rows[comparison.first]
    if options.json:
        parts = {name: _listed(getattr(comparison, name)) for name in ("inputs", "graph", "outputs")}
        steps = [{"step": row.step, "differences": _listed(row.differences)} for row in differing]
        console.show_json({"left": left.id, "right": right.id, "first": first and first.step, **parts, "steps": steps})
    elif comparison.is_same:
        console.show(f"Runs {left.id} and {right.id} are the same.")
    else:
        _show_comparison(comparison, first, differing, (left.id, right.id), options.all)
    return console.FINISHED if comparison.is_same else console.FAILED


def _listed(differences: list[Difference]) -> list[dict[str, Json]]:
    return [difference._asdict() for difference in differences]


def _show_comparison(
    comparison: Comparison, first: Row | None, differing: list[Row], runs: tuple[str, str], spelt_out: bool
) -> None:
    console.show_diff(f"--- run {runs[0]}\n+++ run {runs[1]}", "")
    _section("Inputs", comparison.inputs)
    _section("Changes to the graph", comparison.graph)
    if first:
        _section(f"First difference, at {first.step}{_side(first, runs)}", first.differences)
    later = [row for row in differing if row is not first]
    if spelt_out:
        for row in later:
            _section(f"{row.step}{_side(row, runs)}", row.differences)
    elif later:
        console.show(f"\n{counted(len(later), 'other step')} (--all spells them out)")
        for row in later[:_MOST_LATER_STEPS]:
            console.show(f"  {row.step}{_side(row, runs) or ': ' + ', '.join(one.what for one in row.differences)}")
        if len(later) > _MOST_LATER_STEPS:
            console.show("  …")
    _section("Outcome", comparison.outputs)


def _side(row: Row, runs: tuple[str, str]) -> str:
    return "" if row.left and row.right else f": only in run {runs[0] if row.left else runs[1]}"


def _section(title: str, differences: list[Difference]) -> None:
    if differences:
        console.show(f"\n{title}")
    for difference in differences:
        console.show(f"  {difference.what}")
        console.show_diff(difference.unified().split("\n", 2)[-1], "    ")
