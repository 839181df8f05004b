"""Blocks of Python and of Jinja. What a node cannot run goes into a tool file. Nothing is run here."""

from __future__ import annotations

import ast
import builtins
import keyword
import sys
import warnings
from dataclasses import replace
from importlib.machinery import PathFinder

from stepwire.graph.key_search import keys_in_text
from stepwire.graph.settings import inserting
from stepwire.graph.validation import parse_node
from stepwire.importing.dify.fields import Fields, Unsupported
from stepwire.importing.dify.jinja import NeedsStockJinja, rewritten
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.values import Value, access
from stepwire.services.sandbox_gaps import gaps
from stepwire.values import Json
from stepwire.values.updates import numbered_name

_PYTHON_TYPES = {"string": "str", "number": "(int, float)", "boolean": "(bool, int)", "object": "dict"}
_CHECKED_CALL = """outputs = main({arguments})
for output, wanted_type in {{{types}}}.items():
    if outputs[output] is not None and not isinstance(outputs[output], wanted_type):
        raise TypeError(f"The output {{output}} has the wrong type.")
outputs"""
_RENDERER = '''from jinja2.sandbox import SandboxedEnvironment

TEMPLATE = (
{lines}
)


def render(values: dict) -> str:
    """Fill in the template with stock Jinja, as Dify did."""
    return SandboxedEnvironment().from_string(TEMPLATE).render(values)


render.idempotent = True
'''


def variables_of(site: Site, listed: list[Fields], *, may_be_secret: bool = False) -> dict[str, Value]:
    for variable in listed:
        variable.ignore("value_type")
    named = ((variable.text("variable"), variable.selector("value_selector")) for variable in listed)
    return {name: site.value(selector, may_be_secret=may_be_secret) for name, selector in named}


def template(site: Site) -> None:
    source = site.data.text("template")
    variables = {name: value.or_null() for name, value in variables_of(site, site.data.parts("variables")).items()}
    try:
        text = rewritten(source, variables, site.draft.names)
        site.add("set", value=text)
    except NeedsStockJinja as feature:
        site.add("tool", **rendering_tool(site, source, variables, str(feature)))
    site.gives(output=Value(site.id, "string"))


def rendering_tool(site: Site, source: str, variables: dict[str, Value], feature: str) -> dict[str, Json]:
    """The settings of a Tool node that renders the template with stock Jinja."""
    lines = "\n".join(f"    {line!r}" for line in source.splitlines(keepends=True) or [""])
    tool, path = _add_tool_file(site, _RENDERER.format(lines=lines))
    site.differs(f"Its template uses {feature}, so it is in {path}, which runs with your rights.")
    return {
        "tool": f"{tool}.render",
        "args": {"values": {name: inserting(one.code) for name, one in variables.items()}},
    }


def _add_tool_file(site: Site, text: str) -> tuple[str, str]:
    draft = site.draft
    name = numbered_name(f"{site.id}_tool", draft.tools)
    draft.tools[name] = {"python": (path := f"{draft.folder}/{name}.py")}
    draft.files[path] = text
    return name, path


def code(site: Site) -> None:
    data = site.data
    data.ignore("dependencies")
    if (language := data.text("code_language", "python3")) != "python3":
        raise Unsupported(f"Code here is Python, and not {language}. Write the same in a Code node.")
    variables = variables_of(site, data.parts("variables"), may_be_secret=True)
    source = data.text("code").replace("\r\n", "\n").strip("\n").rstrip()
    tree = _parsed(source)
    names = _input_names(tree, list(variables))
    inputs: dict[str, Json] = {names[name]: inserting(value.otherwise("none")) for name, value in variables.items()}
    source, secrets = _without_keys(site, source)
    inputs |= {name: inserting(f"secrets.{name}") for name in secrets}
    if all(name.isidentifier() and not keyword.iskeyword(name) for name in names):
        arguments = ", ".join(f"{name}={given}" for name, given in names.items())
    else:
        arguments = "**{" + ", ".join(f"{name!r}: {given}" for name, given in names.items()) + "}"
    gives = " ".join(", ".join(Fields(data.get("outputs")).raw).split()) or "nothing"
    source = f"# Gives {gives}\n{source}\n\n{_call(site, arguments)}"
    if secrets or any(value.is_secret for value in variables.values()):
        _as_tool(site, source, inputs, tree, "It needs a secret")
    elif lacking := gaps(source, frozenset(inputs)):
        _as_tool(site, source, inputs, tree, f"The sandbox cannot run {lacking[0].what}")
    else:
        site.add("code", source=source, inputs=inputs or None)
    may_be_null = _may_give_null(tree) or any(value.nullable or value.present for value in variables.values())
    for name, output in Fields(data.get("outputs")).raw.items():
        site.gives(**{name: replace(_declared(Fields(output), may_be_null), code=access(site.id, name))})
    if any(value.holds_files for value in variables.values()):
        site.differs("Its code gets a file as name, media_type and size, with no url.")


def _call(site: Site, arguments: str) -> str:
    """Where the flow goes on after a failure, a result of the wrong type has to be one, as it is in Dify."""
    modes = (str(container.data.raw.get("error_handle_mode")) for container in site.draft.flow.around(site.block))
    if not site.data.raw.get("error_strategy") and all(mode in ("None", "terminated") for mode in modes):
        site.differs_everywhere("A Code node's result is not checked against the outputs that Dify declared for it.")
        return f"main({arguments})"
    declared = {name: Fields(output).text("type") for name, output in Fields(site.data.get("outputs")).raw.items()}
    types = ", ".join(f"{name!r}: {_PYTHON_TYPES.get(kind, 'list')}" for name, kind in declared.items())
    return _CHECKED_CALL.format(arguments=arguments, types=types)


def _may_give_null(tree: ast.Module) -> bool:
    """A guess that errs towards yes. Its only cost is a longer template."""
    reads = (part for part in ast.walk(tree) if isinstance(part, ast.Subscript | ast.Attribute))
    return any(isinstance(part, ast.Constant) and part.value is None for part in ast.walk(tree)) or any(
        isinstance(part, ast.Subscript) or part.attr in ("get", "group", "loads", "json", "pop") for part in reads
    )


def _declared(output: Fields, nullable: bool) -> Value:
    children = Fields(output.get("children")).raw
    fields = {name: _declared(Fields(child), nullable=True) for name, child in children.items()}
    return Value("", output.text("type", "any"), nullable, fields=fields)


def _parsed(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError as error:
        raise Unsupported(f"Its Python has a fault in line {error.lineno}: {error.msg}. Use a Code node.") from None
    except (ValueError, RecursionError, MemoryError):
        raise Unsupported("Its code cannot be read as Python. Use a Code node.") from None


def _input_names(tree: ast.Module, wanted: list[str]) -> dict[str, str]:
    """A node's inputs are global variables, so they must keep clear of the code's own, and of Python's."""
    taken = {*vars(builtins), *keyword.kwlist, "outputs"}
    for statement in tree.body:
        is_definition = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        for part in [statement] if is_definition else ast.walk(statement):
            taken.update(str(getattr(part, field, "")).partition(".")[0] for field in ("id", "name", "asname"))
    names = {}
    for name in wanted:
        names[name] = numbered_name(name if name.isidentifier() else "value", taken)
        taken.add(names[name])
    return names


def _without_keys(site: Site, source: str) -> tuple[str, list[str]]:
    """Each key in a text of the code becomes a variable. Gives their names, which are also those of the secrets."""
    found = {source[span.start : span.end]: span.label for span in keys_in_text(source)}
    marks = {key: f"<{site.draft.keys.secret_for(label, key)}>" for key, label in found.items()}
    for key in sorted(marks, key=len, reverse=True):
        source = source.replace(key, marks[key])
    lines = [line.encode() for line in source.split("\n")]
    used: dict[str, None] = {}
    for text in sorted(_texts(_parsed(source)) if marks else (), key=lambda text: (-text.lineno, -text.col_offset)):
        if not (held := [mark for mark in marks.values() if mark in ast.unparse(text)]):
            continue
        used |= dict.fromkeys(mark.strip("<>") for mark in held)
        first, last = text.lineno - 1, (text.end_lineno or 0) - 1
        if isinstance(text, ast.Constant) and text.value == held[0]:
            new = held[0].strip("<>")
        else:
            new = ast.unparse(text) + "".join(f".replace({mark!r}, {mark.strip('<>')})" for mark in held)
        lines[first : last + 1] = [lines[first][: text.col_offset] + new.encode() + lines[last][text.end_col_offset :]]
    return b"\n".join(lines).decode(), list(used)


def _texts(part: ast.AST) -> list[ast.expr]:
    if isinstance(part, ast.JoinedStr) or (isinstance(part, ast.Constant) and isinstance(part.value, str)):
        return [part]
    return [text for child in ast.iter_child_nodes(part) for text in _texts(child)]


def _as_tool(site: Site, source: str, inputs: dict[str, Json], tree: ast.Module, reason: str) -> None:
    try:
        made = parse_node({"id": site.id, "type": "code", "source": source, "inputs": inputs}).as_python_tool("run")
    except SyntaxError as error:
        raise Unsupported(f"{reason}, and it cannot be made a function: {error.msg}. Write a Python tool.") from None
    assert made
    tool, path = _add_tool_file(site, made.source)
    site.add("tool", tool=f"{tool}.run", args=inputs or None)
    site.differs(f"{reason}, so its code is in {path}. That runs with your rights, in no sandbox: read it first.")
    if absent := sorted(name for name in _imported(tree) if not _is_installed(name)):
        site.lacks("package", f"Its code imports {', '.join(absent)}. Install that beside Stepwire, with pip.")


def _imported(tree: ast.Module) -> set[str]:
    names = [alias.name for part in ast.walk(tree) if isinstance(part, ast.Import) for alias in part.names]
    names += [part.module for part in ast.walk(tree) if isinstance(part, ast.ImportFrom) and part.module]
    return {name.partition(".")[0] for name in names}


def _is_installed(module: str) -> bool:
    return module in sys.stdlib_module_names or PathFinder.find_spec(module) is not None
