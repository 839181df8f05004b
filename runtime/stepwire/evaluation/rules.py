"""Checks a score's rule against the cases and the graph, so that a slip of the pen does not score 0 for every case."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from jinja2 import nodes

from stepwire.errors import Failure, UsageError, suggestion
from stepwire.evaluation.facts import NAMES
from stepwire.evaluation.file import COLUMN_KINDS, ScoreRule, beside
from stepwire.evaluation.results import Case
from stepwire.graph.chat_binding import reply_output
from stepwire.graph.program import Program
from stepwire.graph.templates import Template, expression, template
from stepwire.tables import plain_name

_EXPECTED = "expected"


def default_rules(cases: Sequence[Case], program: Program) -> dict[str, ScoreRule]:
    has_column = _EXPECTED in map(plain_name, _columns(cases))
    return {"right": ScoreRule(match=_EXPECTED)} if has_column and reply_output(program) else {}


def checked_rule(rule: ScoreRule, cases: Sequence[Case], programs: Sequence[Program], path: Path) -> ScoreRule:
    """The rule, with the `output` that it compares filled in. Raises UsageError."""
    columns = _columns(cases)
    outputs = {name for program in programs for node in program.nodes for name in node.graph_outputs()}
    if rule.kind in COLUMN_KINDS:
        _require_column(rule.text, columns)
        output = rule.output or _output_for(rule.text, outputs, programs[0])
        _require_output(output if output in outputs else output.partition(".")[0], outputs)
        return rule.model_copy(update={"output": output})
    if rule.kind in ("that", "judge"):
        try:
            parsed = expression(rule.text) if rule.kind == "that" else template(rule.text)
        except Failure as failure:
            raise UsageError(failure.message) from None
        if parsed:
            _check_names(parsed, columns, outputs, {key for program in programs for key in program.known_keys})
    if rule.kind == "python" and rule.text not in programs[0].functions:
        file, function = rule.function
        if not file or not function.isidentifier():
            raise UsageError(f"'{rule.text}' should be a file and a function in it, such as scores.py:is_valid.")
        if not beside(path, file).is_file():
            raise UsageError(f"There is no file {beside(path, file)}.")
    return rule


def _columns(cases: Sequence[Case]) -> set[str]:
    return set().union(*(case.row for case in cases))


def _require_column(name: str, columns: Collection[str]) -> None:
    if plain_name(name) not in map(plain_name, columns):
        hint = suggestion(name, columns) or f" Their columns are: {', '.join(sorted(columns)[:20])}."
        raise UsageError(f"The cases have no column '{name}'.{hint}")


def _require_output(name: str, outputs: Collection[str]) -> None:
    if name not in outputs:
        hint = suggestion(name, outputs) or f" Its outputs are: {', '.join(sorted(outputs)) or 'none'}."
        raise UsageError(f"The graph has no output '{name}'.{hint}")


def _output_for(column: str, outputs: Collection[str], program: Program) -> str:
    """The output that is named like the column, such as `total` for `Expected total`; or else the reply."""
    alike = [name for name in outputs if plain_name(name) == plain_name(column).replace(_EXPECTED, "")]
    if output := alike[0] if alike else reply_output(program):
        return output
    raise UsageError(f'Say with "output" which to compare: {", ".join(sorted(outputs)) or "the graph has none"}.')


def _check_names(parsed: Template, columns: set[str], outputs: set[str], keys: set[str]) -> None:
    for name in sorted(parsed.names - keys - NAMES.keys()):
        hint = f" For the column, write case.{name}." if name in columns else suggestion(name, [*keys, *NAMES])
        raise UsageError(f"Nothing is called '{name}'.{hint}")
    for owner, name in _fields_read(parsed):
        if owner == "case":
            _require_column(name, columns)
        elif owner == "outputs":
            _require_output(name, outputs)


def _fields_read(parsed: Template) -> Iterator[tuple[str, str]]:
    """Such as `case.expected`. A method is left out, and so is a field that is allowed to be missing."""
    tree = parsed.parse()
    fields = [
        (one.node.name, one.attr, one) for one in tree.find_all(nodes.Getattr) if isinstance(one.node, nodes.Name)
    ]
    spared: list[nodes.Node | None] = [call.node for call in tree.find_all(nodes.Call)]
    spared += [test.node for test in tree.find_all(nodes.Test) if test.name in ("defined", "undefined")]
    spared += [one.node for one in tree.find_all(nodes.Filter) if one.name in ("default", "d")]
    return ((owner, name) for owner, name, one in fields if one not in spared)
