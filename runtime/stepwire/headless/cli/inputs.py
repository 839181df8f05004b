"""A run's inputs: from flags, files and standard input, or asked for at the terminal; and the help that lists them."""

from __future__ import annotations

import textwrap
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path

from stepwire.errors import UsageError
from stepwire.files import Holder
from stepwire.files.handle import File
from stepwire.files.inputs import kept_inputs
from stepwire.graph.file import parse_json, read_bytes
from stepwire.graph.model import StateKey
from stepwire.graph.program import Program
from stepwire.headless import console
from stepwire.runs.text_inputs import as_inputs, file_title, folder_of, read_text, typed
from stepwire.values import Json, as_text, brief
from stepwire.values.files import MAX_FILE_BYTES


def given_inputs(program: Program, options: Namespace) -> dict[str, Json]:
    """A flag wins over the `--inputs` file. Files are read now, once, however many runs get them."""
    if [options.inputs, *(file for _, file in options.input_file)].count("-") > 1:
        raise UsageError("Standard input can be read only once.")
    flagged = _flagged(program, options)
    listed: dict[str, Json] = {}
    if options.inputs is not None:
        title = file_title(options.inputs)
        listed = program.unaliased(as_inputs(parse_json(read_text(options.inputs), title), title))
        wanted = {name: value for name, value in listed.items() if name not in flagged}
        listed |= kept_inputs(program.inputs, wanted, Holder.of_process(), folder_of(options.inputs))
    return listed | kept_inputs(program.inputs, flagged, Holder.of_process())


def _flagged(program: Program, options: Namespace) -> dict[str, Json]:
    """A list of files may be given by repeating its flag."""
    flags = [(*flag, typed) for flag in options.input] + [(*flag, _from_file) for flag in options.input_file]
    named = ((program.aliases.get(name, name), text, read) for name, text, read in flags)
    given = [(name, read(name, text, program.inputs.get(name))) for name, text, read in named]
    lists: dict[str, list[Json]] = {}
    for name, value in given:
        if name in program.inputs and program.inputs[name].items:
            lists.setdefault(name, []).extend(value if isinstance(value, list) else [value])
    return once_each((name, value) for name, value in given if name not in lists) | lists


def _from_file(name: str, file: str, key: StateKey | None) -> Json:
    if key and key.takes_files:
        return File(read_bytes(None, MAX_FILE_BYTES)) if file == "-" else Path(file)
    return typed(name, read_text(file).removesuffix("\n"), key)


def once_each(pairs: Iterable[tuple[str, Json]]) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for name, value in pairs:
        if name in found:
            raise UsageError(f"'{name}' is given twice.")
        found[name] = value
    return found


def with_missing_asked(program: Program, inputs: dict[str, Json]) -> dict[str, Json]:
    """Asks for each required input that is not given. A misspelt name is left for the run to report."""
    missing = [name for name, key in program.inputs.items() if key.required and name not in inputs]
    asked: dict[str, Json] = {}
    for name in missing if inputs.keys() <= program.inputs.keys() else ():
        key = program.inputs[name]
        console.tell(f"{name} ({_kind(key)})" + (f": {key.description}" if key.description else ""))
        while name not in asked:
            console.tell("> ", end="")
            try:
                asked[name] = _answered(name, input(), key)
            except EOFError:
                return inputs | asked
            except UsageError as error:
                console.tell(str(error))
    return inputs | asked


def _answered(name: str, text: str, key: StateKey) -> Json:
    """The first letters of a choice are enough. A terminal puts quotes around a path that is dropped on it."""
    begun = [one for one in key.choices or () if as_text(one).casefold().startswith(text.strip().casefold())]
    if len(begun) == 1 and text.strip() and key.value_type != "array":
        return begun[0]
    value = typed(name, text.strip().strip("'\"") if key.takes_files else text, key)
    value = kept_inputs({name: key}, {name: value}, Holder.of_process())[name]
    if objection := key.objection_as_input(value):
        raise UsageError(f"It {objection}")
    return value


def inputs_help(program: Program) -> str:
    lines = [f"inputs of '{program.name}':" + ("" if program.inputs else " none")]
    for name, key in program.inputs.items():
        need = "required" if key.required else "optional" if key.initial is None else f"default {brief(key.initial)}"
        lines.append(f"  {name} ({_kind(key)}; {need})")
        lines += textwrap.wrap(key.description or "", 100, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)


def _kind(key: StateKey) -> str:
    if key.choices:
        return f"{'a JSON list' if key.value_type == 'array' else 'one'} of {key.choices_text}"
    if key.takes_files:
        return "paths of files, or a folder" if key.items else "the path of a file"
    return " or ".join(key.value_type) if isinstance(key.value_type, list) else key.value_type or "any value"
