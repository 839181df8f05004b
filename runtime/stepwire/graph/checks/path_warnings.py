"""Warnings about what happens on some path through a graph: the findings of a simulation, put into words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from stepwire.errors import Problem
from stepwire.graph import join_wording
from stepwire.graph.checks.shapes import Shapes
from stepwire.graph.checks.simulation import Simulation, Step
from stepwire.graph.joins import Runs, TurnedAway
from stepwire.graph.node import Node
from stepwire.graph.plan import mask_of, members, reach
from stepwire.graph.program import Program
from stepwire.graph.settings import Source
from stepwire.values import Json

WRITTEN_LATER = "writes it later in the loop"
"""The studio knows the problem by these words."""
_STEPS_SHOWN = 12
_NODES_SEARCHED = 50


def path_problems(program: Program, shapes: Shapes, sources: list[list[Source]]) -> Iterator[Problem]:
    simulation = Simulation(program, shapes, sources)
    finds = _missing_keys, _conflicts, _rival_ends, _unwired_ports, _skipped_joins, _endless_loops, _joins_after_loops
    for find in finds:
        yield from find(program, simulation)


def _missing_keys(program: Program, simulation: Simulation) -> Iterator[Problem]:
    plan = program.plan
    writers: dict[str, list[int]] = defaultdict(list)
    for number, node in enumerate(program.nodes):
        for key in node.writes():
            writers[key].append(number)
    for (number, key), (setting, step, runs) in simulation.missing.items():
        run = runs & -runs  # The first of them serves as the example.
        guard = f"{key} | default(…)"
        if key == "error":
            remedy = f"Nothing has failed there: read it only after an error port, or write {guard}."
        elif key in writers and _comes_round(program, writers[key][0], number):
            later = f"'{plan.ids[writers[key][0]]}' {WRITTEN_LATER}"
            remedy = f"{later}: give the key a default for the first round, or write {guard}."
        elif key in writers:
            writer = writers[key][0]
            aside = _turn_before(program, simulation, writer, run)
            remedy = f"{aside}Wire '{plan.ids[writer]}' before this node, give the key a default, or write {guard}."
        elif key in program.graph.state:
            remedy = f"Make it an input, give it a default, or write {guard}."
        else:
            continue
        message = f"{setting} reads '{key}', which has no value on the path {_path(program, step, run)}."
        yield Problem("warning", plan.ids[number], f"{message} {remedy}", setting)


def _comes_round(program: Program, writer: int, reader: int) -> bool:
    """Whether the reader is meant to get what the writer wrote in the round before."""
    plan, both = program.plan, mask_of([writer, reader])
    in_one_loop = any(loop.members & both == both for loop in plan.loops.values())
    return in_one_loop and plan.order.index(reader) <= plan.order.index(writer)


def _path(program: Program, last: Step, run: Runs) -> str:
    ids, step = program.plan.ids, last
    stops = [ids[step.node]]
    while len(stops) <= _STEPS_SHOWN:
        step, port, _ = next(arrival for arrival in step.came_by if arrival[2] & run)
        if step.node < 0:
            return " → ".join(reversed(stops))
        stops.append(ids[step.node] if port == "next" else f"{ids[step.node]} ({port})")
    return " → ".join(["…", *reversed(stops)])


def _turn_before(program: Program, simulation: Simulation, writer: int, run: Runs) -> str:
    """The choice that kept a run from the writer, which may lie on another branch than the path shown."""
    plan, queue = program.plan, [writer]
    if any(simulation.left_by.get((writer, port), 0) & run for port in (*program.nodes[writer].ports(), "error")):
        return ""
    for number in islice(queue, _NODES_SEARCHED):
        for wire in plan.incoming[number][:_NODES_SEARCHED]:
            for port in ("limit", *program.nodes[wire.source].ports(), "error"):
                if port != wire.port and simulation.left_by.get((wire.source, port), 0) & run:
                    return f"'{plan.ids[writer]}' does not run when '{plan.ids[wire.source]}' leaves by '{port}'. "
            queue.append(wire.source)
    return ""


def _conflicts(program: Program, simulation: Simulation) -> Iterator[Problem]:
    for (key, node), (other, join) in sorted(simulation.conflicts.items()):
        message = (
            f"'{other}' and '{node}' both write '{key}' on parallel branches, so different values will conflict at "
            f"'{program.plan.ids[join]}'. Give each its own output, or the key a merge rule such as append."
        )
        yield Problem("warning", node, message, "output")


def _rival_ends(program: Program, simulation: Simulation) -> Iterator[Problem]:
    earlier: dict[str, list[tuple[str, Json, Runs]]] = defaultdict(list)
    for number, runs in sorted(simulation.ends.items()):
        end = program.nodes[number]
        for name, value in end.graph_outputs().items():
            rivals = (other for other, its, both in earlier[name][:_NODES_SEARCHED] if both & runs and its != value)
            if other := next(rivals, None):
                message = (
                    f"'{other}' and '{end.id}' both give the output '{name}' on parallel branches, so different values "
                    "will conflict. Give each its own name, or lead both branches to one end."
                )
                yield Problem("warning", end.id, message, "outputs")
            earlier[name].append((end.id, value, runs))


def _unwired_ports(program: Program, simulation: Simulation) -> Iterator[Problem]:
    plan = program.plan
    skipped = mask_of(join for join, runs in simulation.skipped.items() if runs)
    ends = [number for number, node in enumerate(program.nodes) if node.role == "end"]
    before_an_end = reach(ends, lambda number: (wire.source for wire in plan.incoming[number]))
    stuck = simulation.alive & ~simulation.ended if program.start in before_an_end else 0
    for (number, port), runs in simulation.left_by.items():
        if port in plan.outgoing[number]:
            continue
        joins = members(plan.way_out(number, port).turns_away & skipped)
        join = next((join for join in joins if simulation.skipped[join] & runs), None)
        if join is not None:
            message = (
                f"The port '{port}' has no wire, and taking it silently skips the join '{plan.ids[join]}'. Wire it to "
                f"what should happen instead. {join_wording.fix(plan.ids[join])}"
            )
            yield Problem("warning", plan.ids[number], message)
        elif runs & stuck and (number in before_an_end or not runs & ~stuck):
            message = f"The port '{port}' has no wire, so a run that takes it reaches no end and fails. Wire it on."
            yield Problem("warning", plan.ids[number], message)


def _skipped_joins(program: Program, simulation: Simulation) -> Iterator[Problem]:
    """Those that a port without a wire skips have their warning at that port."""
    plan = program.plan
    judged: set[TurnedAway] = set()  # One turn skips every join after the first, too.
    for join, turns in islice(simulation.skipped_for.items(), _NODES_SEARCHED):
        node = program.nodes[join]
        wired = [turn for turn in turns if turn not in judged and turn.port in plan.outgoing[turn.node]]
        judged.update(turns)
        for turn in wired[:_NODES_SEARCHED]:
            told = join_wording.turn(plan.ids[turn.node], turn.port, turn.failed)
            why = f"{join_wording.why_skipped(node.id, node.needs, [told])}. {join_wording.fix(node.id)}"
            if join not in simulation.visited:
                message = f"This node never runs: {why}"
            elif not _is_guarded(node) and (name := _output_lost(program, simulation, join, turns[turn])):
                meant = f"If skipping it is meant, choose {join_wording.choice(node.needs)}."
                message = f"A run can finish without the output '{name}': {why} {meant}"
            else:
                continue
            yield Problem("warning", node.id, message, "needs")
            break


def _is_guarded(join: Node) -> bool:
    """Whether skipping it is likely the point: its rule is spelt out, or it calls a tool, as a refund does."""
    return "needs" in join.model_fields_set or bool(join.names_of("tool"))


def _output_lost(program: Program, simulation: Simulation, join: int, runs: Runs) -> str | None:
    """An output of an end behind the join, which some of these runs finish without."""
    given: dict[str, Runs] = defaultdict(int)
    for end, reaching in simulation.ends.items():
        for name in program.nodes[end].graph_outputs():
            given[name] |= reaching
    finished = runs & simulation.alive & simulation.ended
    behind = (name for number in sorted(program.plan.reach([join])) for name in program.nodes[number].graph_outputs())
    return next((name for name in behind if finished & ~given[name]), None)


def _endless_loops(program: Program, simulation: Simulation) -> Iterator[Problem]:
    plan = program.plan
    for head, loop in plan.loops.items():
        has_way_out = any(
            all(not loop.members >> wire.target & 1 for wire in plan.outgoing[number].get(port, ()))
            for number in members(loop.members)
            for port in {*program.nodes[number].ports(), *plan.outgoing[number]}
        )
        if not has_way_out and program.catch is None:
            remedy = "Add a condition with a way out, or wire the port 'limit' of the node that leads back here."
            yield Problem("warning", plan.ids[head], f"This loop has no way out, so it fails at its limit. {remedy}")


def _joins_after_loops(program: Program, simulation: Simulation) -> Iterator[Problem]:
    plan = program.plan
    visited: set[int] = set()
    for wire, head in simulation.left_early:
        queue = [wire.target]
        for number in queue:
            if number in visited or program.nodes[number].role == "end" or number in plan.loops:
                continue
            visited.add(number)
            if not plan.is_join[number]:
                queue += plan.successors[number]
                continue
            message = (
                f"'{plan.ids[wire.source]}' sends a branch here in each round of the loop at '{plan.ids[head]}', but "
                "this join lies outside that loop, so it waits for the whole loop and then runs once. To run it every "
                "round, give it one incoming wire or wire it back into the loop; else wire it from the loop's exit."
            )
            yield Problem("warning", plan.ids[number], message)
