"""Makes a case of a recorded run: its inputs and files, the turns that led to it, and what people answered."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from stepwire.conversations import uses_conversations
from stepwire.engine.events import RunEnded, node_path
from stepwire.engine.replay import Replay
from stepwire.errors import UsageError
from stepwire.evaluation.file import SUFFIX
from stepwire.evaluation.people import NO_ANSWER
from stepwire.files.handle import File
from stepwire.graph.chat_binding import message_input
from stepwire.graph.editing.paths import named_from
from stepwire.graph.program import Program
from stepwire.home import writing
from stepwire.journal.order import by_numbers
from stepwire.journal.store import Journal, StoredRun
from stepwire.values import Json
from stepwire.values.files import FileValue, with_files_replaced
from stepwire.values.requests import ASKS_A_PERSON

_MOST_TURNS = 10
"""What came before these is given to the case as remembered keys."""


@dataclass
class Capture:
    row: dict[str, Json]
    """It still holds file values. `with_files_beside` makes it fit for an evaluation file."""
    outputs: dict[str, Json]
    """What the run gave, to offer as what is expected."""


def capture(journal: Journal, run: str) -> Capture:
    last = journal.open(run)
    if "alone" in last.spec.labels:
        raise UsageError("That run is of one node alone. Run the whole graph, and add that run.")
    runs = [*map(journal.open, _turns_before(journal, last)[1 - _MOST_TURNS :]), last]
    row = row_of_turns([one.spec.inputs for one in runs], message_input_of(last.program))
    if answers := _answers(runs):
        row["answers"] = answers
    defaults = last.program.initial_state
    if remembered := {name: value for name, value in runs[0].spec.remembered.items() if value != defaults.get(name)}:
        row["remembered"] = remembered
    ended = last.events[-1]
    return Capture(row, ended.outputs if isinstance(ended, RunEnded) else {})


def message_input_of(program: Program) -> str | None:
    with suppress(UsageError):
        return message_input(program)
    return None


def row_of_turns(turns: list[dict[str, Json]], message: str | None) -> dict[str, Json]:
    """One turn is a row's own columns. Of several, one that is only the `message` input is written as its text."""
    if len(turns) == 1:
        return dict(turns[0])
    return {"turns": [turn[message] if list(turn) == [message] and message else turn for turn in turns]}


def with_files_beside(row: dict[str, Json], evaluation: Path) -> dict[str, Json]:
    """The row with a path for each file value, to a copy beside the evaluation. So the case outlives its run."""

    def copied(file: FileValue) -> str:
        content = File(file)
        path = evaluation.with_name(evaluation.name.removesuffix(SUFFIX) + ".cases") / file["sha256"][:8] / content.name
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
        return path_from(evaluation, content.save(path))

    return {name: with_files_replaced(value, copied) for name, value in row.items()}


def path_from(evaluation: Path, file: Path) -> str:
    """A file's name as an evaluation holds it, which is the same on every system."""
    return named_from(evaluation.parent, file)


def _turns_before(journal: Journal, run: StoredRun) -> list[str]:
    """The finished turns of its conversation, oldest first. A rerun stands where its original does."""
    spec = run.spec
    if spec.conversation is None or not uses_conversations(run.program):
        return []
    original = journal.summary(run.id)
    while original.parent and journal.has(original.parent):
        original = journal.summary(original.parent)
    earlier = journal.runs(conversation=(spec.graph_id, spec.conversation), status="finished", before=original.run)
    return [one.run for one in reversed(earlier) if not one.parent and one.labels.keys().isdisjoint(("alone", "test"))]


def _answers(runs: list[StoredRun]) -> dict[str, Json]:
    """By node. A rerun's question before a side effect, which has a negative number, is no part of the case."""
    given: dict[str, list[Json]] = defaultdict(list)
    for run in runs:
        history = Replay(run.events)
        asked = (key for key, call in history.calls.items() if call.kind in ASKS_A_PERSON and call.number >= 0)
        for step, number in sorted(asked, key=lambda key: by_numbers(key[0])):
            if answer := history.answers.get((step, number)):
                given[_asking_node(run.program, step)].append(NO_ANSWER if answer.error else answer.value)
    return {node: said if len(said) > 1 or isinstance(said[0], list) else said[0] for node, said in given.items()}


def _asking_node(program: Program, step: str) -> str:
    """An agent's approval is asked in a step of the tool, inside the agent's."""
    return next(stop.path for stop in reversed(program.trail(node_path(step))) if stop.node)
