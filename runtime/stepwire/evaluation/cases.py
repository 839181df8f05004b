"""Reads an evaluation's cases. They are a batch's rows, with a few more columns that mean something.

    turns        the messages of a chat: a list, or a line each. An object in the list gives that turn's inputs
    answers      an object of people's answers by node; or a column for each, as in `answers.review`
    mocks        the same for results
    remembered   the same for the conversation's keys at the start

An input of the graph that has one of these names stays an input.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from stepwire.errors import UsageError, suggestion
from stepwire.evaluation.file import EvaluationFile, beside
from stepwire.evaluation.results import Case
from stepwire.files import Holder
from stepwire.files.inputs import kept_inputs
from stepwire.graph.chat_binding import message_input
from stepwire.graph.file import parse_json
from stepwire.graph.program import Program
from stepwire.journal.batches import input_digests
from stepwire.launch import checked_inputs
from stepwire.runs.batch.rows import Reading, Row, object_rows, rows_in, table_or_objects
from stepwire.tables import Table, plain_name
from stepwire.values import Json, as_text, brief, digest
from stepwire.values.updates import as_dict

TURNS = "turns"
_NAMING_COLUMNS = ("name", "id")


def read_cases(
    file: EvaluationFile, path: Path, program: Program, tell: Callable[[str], None], holder: Holder | None = None
) -> list[Case]:
    """`path` is the evaluation's, and `tell` hears of what is left out. `holder` now reads the files in cells."""
    holder, seen, cases = holder or Holder.of_process(), Counter[str](), list[Case]()
    shared = kept_inputs(program.inputs, file.inputs, holder, path.parent)
    reading = Reading(program, shared, tell, file.sheet, '"sheet"', TURNS, file.columns)
    for name in sorted(file.columns.keys() - program.inputs.keys()):
        raise UsageError(f"In {path}, columns: the graph has no input '{name}'.{suggestion(name, program.inputs)}")
    for place, row, folder in _rows(file, path, reading):
        try:
            own = [kept_inputs(program.inputs, turn, holder, folder) for turn in _turns(row, reading)]
            turns = [checked_inputs(program, shared | turn) for turn in own]
            remembered = _part(row, "remembered")
            _check_remembered(remembered, program)
        except UsageError as error:
            raise UsageError(f"{place}: {error}") from None
        # Rows with the same inputs are cases of their own, each with its own answers.
        seen[content := digest([*map(input_digests, own), remembered])] += 1
        columns = row.extra | (own[0] if len(own) == 1 else row.inputs)
        columns |= {title: columns[name] for name, title in file.columns.items() if name in columns}
        names = (as_text(name) for title in _NAMING_COLUMNS if (name := column(row.extra, title)) not in (None, ""))
        case = Case(f"{content}-{seen[content]}", next(names, str(len(cases) + 1)), columns, turns)
        case.answers, case.mocks = file.answers | _part(row, "answers"), file.mocks | _part(row, "mocks")
        case.remembered = remembered
        cases.append(case)
    return cases


def table_header(table: Path, program: Program, sheet: str | None = None) -> list[str]:
    """The titles of its columns. For a file of objects, the keys of the first."""
    found = table_or_objects(str(table), Reading(program, {}, lambda _: None, sheet, inputs_column=TURNS))
    return found.header if isinstance(found, Table) else [*as_dict(next(found, ("", None))[1])]


def unmatched_inputs(header: list[str], program: Program) -> list[str]:
    """The required inputs that no column is named for."""
    reading = Reading(program, {}, lambda _: None, inputs_column=TURNS)
    matched = program.inputs if reading.has_inputs_column(header) else reading.inputs_in(header).values()
    return [name for name, key in program.inputs.items() if key.required and name not in matched]


def column(row: Mapping[str, Json], name: str) -> Json:
    """`expected_label` also finds `Expected label`. None if there is no such column."""
    if name in row:
        return row[name]
    wanted = plain_name(name)
    return next((value for title, value in row.items() if plain_name(title) == wanted), None)


def _rows(file: EvaluationFile, path: Path, reading: Reading) -> Iterator[tuple[str, Row, Path]]:
    """Each with its place, and the folder that its paths are relative to."""
    for number, source in enumerate(file.case_sources, 1):
        if isinstance(source, str):
            table = beside(path, source)
            for place, row in rows_in(str(table), reading):
                yield place, row._replace(extra={name: _typed(cell) for name, cell in row.extra.items()}), table.parent
        else:
            for place, row in object_rows([(f"{path}, case {number}", source)], reading):
                yield place, row, path.parent


def _typed(cell: Json) -> Json:
    """A cell may hold a list or an object. A number stays text, which templates compare with numbers by value."""
    if not isinstance(cell, str):
        return cell
    if (text := cell.strip()).startswith(("[", "{")):
        with suppress(UsageError):
            return parse_json(text, "The cell")
    return text


def _turns(row: Row, reading: Reading) -> list[dict[str, Json]]:
    turns = column(row.extra, TURNS)
    if isinstance(turns, str):
        if turns.startswith(('["', "[{")):
            parse_json(turns, f"'{TURNS}'")  # Says what is wrong with it.
        turns = [line.strip() for line in turns.splitlines() if line.strip()]
    if turns is None or turns == []:
        return [row.inputs]
    if not isinstance(turns, list):
        raise UsageError(f"'{TURNS}' should be a list of messages, not {brief(turns)}.")
    given = {name for name, value in (reading.shared | row.inputs).items() if value != ""}
    return [
        row.inputs | (turn if isinstance(turn, dict) else {message_input(reading.program, given): as_text(turn)})
        for turn in turns
    ]


def _part(row: Row, name: str) -> dict[str, Json]:
    whole, prefix = row.extra.get(name), f"{name}."
    apart = {
        title[len(prefix) :]: cell
        for title, cell in row.extra.items()
        if title.lower().startswith(prefix) and cell != ""
    }
    return (whole if isinstance(whole, dict) else {}) | apart


def _check_remembered(values: dict[str, Json], program: Program) -> None:
    for key, value in values.items():
        program.check_value(key, value)
