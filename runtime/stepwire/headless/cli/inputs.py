"""A run's inputs, from flags, files and standard input."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable

from stepwire.errors import UsageError
from stepwire.graph.file import parse_json
from stepwire.graph.program import Program
from stepwire.runs.text_inputs import as_inputs, file_title, read_text, typed
from stepwire.values import Json


def given_inputs(program: Program, options: Namespace) -> dict[str, Json]:
    """A flag wins over the `--inputs` file."""
    if [options.inputs, *(file for _, file in options.input_file)].count("-") > 1:
        raise UsageError("Standard input can be read only once.")
    inputs: dict[str, Json] = {}
    if options.inputs is not None:
        title = file_title(options.inputs)
        inputs = as_inputs(parse_json(read_text(options.inputs), title), title)
    texts = [*options.input, *((name, read_text(file).removesuffix("\n")) for name, file in options.input_file)]
    return inputs | {name: typed(name, text, program.inputs.get(name)) for name, text in once_each(texts).items()}


def once_each(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, text in pairs:
        if name in found:
            raise UsageError(f"'{name}' is given twice.")
        found[name] = text
    return found
