"""What a Python file offers, found by parsing it. Nothing here runs the file."""

from __future__ import annotations

import ast
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from stepwire.values import JsonSchema

Definition = ast.FunctionDef | ast.AsyncFunctionDef
SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)

_KEEP_SIGNATURE = {"idempotent", "cache", "lru_cache"}
_TYPES = {
    **{"str": "string", "int": "integer", "float": "number", "bool": "boolean", "None": "null"},
    **dict.fromkeys(("list", "List", "set", "Set", "tuple", "Tuple", "Sequence", "Iterable"), "array"),
    **dict.fromkeys(("dict", "Dict", "Mapping"), "object"),
}


class Outline:
    def __init__(self, tree: ast.Module) -> None:
        self.statements = [statement for statement in tree.body if not _only_as_script(statement)]
        self.definitions: dict[str, Definition] = {}
        self.bound: Counter[str] = Counter()
        """How often the file gives each name a value, with `*` after an import of everything."""
        self._marked: set[str] = set()
        self._aliases: dict[str, str] = {}
        exported = None
        for node in (node for statement in self.statements for node in in_scope(statement)):
            self.bound.update(names_bound(node))
            match node:
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    self.definitions[node.name] = node
                case ast.alias(name, str(alias)):
                    self._aliases[alias] = name
                case ast.Assign([ast.Attribute(ast.Name(name), "idempotent")], ast.Constant(True)):
                    self._marked.add(name)
                case ast.Assign([ast.Name(name)], ast.Call(marker)) if self._last_name(marker) == "idempotent":
                    self._marked.add(name)
                case ast.Assign([ast.Name("__all__")], ast.List(items) | ast.Tuple(items)):
                    exported = [str(item.value) for item in items if isinstance(item, ast.Constant)]
        self.listed = [name for name in self.definitions if name[0] != "_"] if exported is None else exported
        """The tools that a pattern can match. Any other function in the file must be named in full."""

    def may_hold(self, name: str) -> bool:
        return any(self.bound[one] for one in (name, "*", "__getattr__"))

    def idempotent(self, name: str) -> bool:
        return name in self._marked or "idempotent" in self._decorators(name)

    def docstring(self, name: str) -> str:
        return ast.get_docstring(self.definitions[name]) or "" if name in self.definitions else ""

    def has_plain_signature(self, name: str) -> bool:
        return name in self.definitions and self.bound[name] == 1 and self._decorators(name) <= _KEEP_SIGNATURE

    def parameters(self, name: str) -> JsonSchema:
        """A JSON Schema of as much as the hints say in built-in types."""
        if name not in self.definitions:
            return {"type": "object", "properties": {}}
        args = self.definitions[name].args
        positional = args.posonlyargs + args.args
        defaults = [None] * (len(positional) - len(args.defaults)) + args.defaults + args.kw_defaults
        properties, required = {}, []
        for parameter, default in zip(positional + args.kwonlyargs, defaults, strict=True):
            schema = properties[parameter.arg] = self._schema(parameter.annotation)
            if default is None:
                required.append(parameter.arg)
            elif isinstance(default, ast.Constant | ast.UnaryOp):
                with suppress(ValueError):
                    if isinstance(value := ast.literal_eval(default), str | int | float | None):
                        schema["default"] = value
        open_ended = args.kwarg is not None
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": open_ended}

    def _decorators(self, name: str) -> set[str]:
        found = self.definitions[name].decorator_list if name in self.definitions else []
        return {self._last_name(one.func if isinstance(one, ast.Call) else one) for one in found}

    def _last_name(self, node: ast.expr | None) -> str:
        match node:
            case ast.Name(name):
                return self._aliases.get(name, name)
            case ast.Attribute(_, name):
                return name
        return "None" if isinstance(node, ast.Constant) and node.value is None else ""

    def _schema(self, hint: ast.expr | None) -> JsonSchema:
        if isinstance(hint, ast.BinOp):
            return _either([self._schema(hint.left), self._schema(hint.right)])
        parts: list[ast.expr] = []
        if isinstance(hint, ast.Subscript):
            parts = hint.slice.elts if isinstance(hint.slice, ast.Tuple) else [hint.slice]
            hint = hint.value
        name = self._last_name(hint)
        if name == "Annotated" and parts:
            return self._schema(parts[0])
        if name in ("Optional", "Union"):
            return _either([*map(self._schema, parts), *([{"type": "null"}] if name == "Optional" else [])])
        if name == "Literal":
            values = [part.value for part in parts if isinstance(part, ast.Constant)]
            usable = len(values) == len(parts) and all(isinstance(value, str | int) for value in values)
            return {"enum": values} if usable else {}
        if _TYPES.get(name) == "array" and len(parts) == 1:
            return {"type": "array", "items": self._schema(parts[0])}
        return {"type": _TYPES[name]} if name in _TYPES else {}


def _either(schemas: list[JsonSchema]) -> JsonSchema:
    return {"anyOf": [one for schema in schemas for one in schema.get("anyOf", [schema])]} if all(schemas) else {}


def _only_as_script(statement: ast.stmt) -> bool:
    match statement:
        case ast.If(ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]), _, []):
            return True
    return False


def in_scope(root: ast.AST) -> Iterator[ast.AST]:
    """The node and all under it in the order of the text, without the insides of functions and classes."""
    stack = [root]
    while stack:
        yield (node := stack.pop())
        if not isinstance(node, SCOPES):
            stack += reversed(list(ast.iter_child_nodes(node)))


def names_bound(node: ast.AST) -> list[str]:
    if isinstance(node, SCOPES):
        return [node.name]
    if isinstance(node, ast.alias):
        return [node.asname or node.name.partition(".")[0]]
    return [node.id] if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else []


@lru_cache(maxsize=256)
def outline(source: bytes) -> Outline:
    """Raises SyntaxError."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return Outline(ast.parse(source))
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None
