"""A run's inputs, from flags, files and standard input."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from stepwire.errors import UsageError
from stepwire.graph.file import not_utf8, parse_json, read_bytes
from stepwire.graph.model import StateKey
from stepwire.graph.program import Program
from stepwire.values import MAX_VALUE_BYTES, Json, brief, fits, type_name


def given_inputs(program: Program, options: Namespace) -> dict[str, Json]:
    """A flag wins over the `--inputs` file."""
    if [options.inputs, *(file for _, file in options.input_file)].count("-") > 1:
        raise UsageError("Standard input can be read only once.")
    inputs: dict[str, Json] = {}
    if options.inputs is not None:
        inputs = as_inputs(parse_json(_read(options.inputs), named(options.inputs)), named(options.inputs))
    texts = [*options.input, *((name, read_text(file).removesuffix("\n")) for name, file in options.input_file)]
    return inputs | {name: typed(name, text, program.inputs.get(name)) for name, text in once_each(texts).items()}


def as_inputs(value: Json, place: str) -> dict[str, Json]:
    if not isinstance(value, dict):
        raise UsageError(f"{place} should hold an object of inputs by name, not {type_name(value)}: {brief(value)}.")
    return value


def once_each(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, text in pairs:
        if name in found:
            raise UsageError(f"'{name}' is given twice.")
        found[name] = text
    return found


def typed(name: str, text: str, key: StateKey | None) -> Json:
    """The value that a text stands for. Where text and other types both fit, valid JSON counts as JSON."""
    wanted = key.value_type if key else "string"
    if wanted == "string":
        return text
    may_be_text = fits(text, wanted)
    spelling = text.strip().lower() if wanted == "boolean" else text
    try:
        value = parse_json(spelling, f"The input '{name}' should be of type {wanted}, and {brief(text)}")
    except UsageError:
        if may_be_text:
            return text
        if str(wanted) in _EXAMPLES:
            raise UsageError(f"The input '{name}' should be {_EXAMPLES[str(wanted)]}, not {brief(text)}.") from None
        raise
    return text if may_be_text and not fits(value, wanted) else value


_EXAMPLES = {
    "integer": "a whole number written like 1234",
    "number": "a number written like 1234.5",
    "boolean": "true or false",
}


def named(file: str) -> str:
    return "Standard input" if file == "-" else file


def _read(file: str, limit: int = MAX_VALUE_BYTES) -> bytes:
    return read_bytes(None if file == "-" else Path(file), limit)


def read_text(file: str, limit: int = MAX_VALUE_BYTES) -> str:
    try:
        return _read(file, limit).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise not_utf8(named(file), error) from None
