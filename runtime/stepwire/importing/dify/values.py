"""A value of the flow as a Jinja expression, with what is known of it before a run."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from jinja2 import nodes

from stepwire.graph.settings import inserting
from stepwire.graph.templates import ENVIRONMENT
from stepwire.importing.dify.fields import Unsupported
from stepwire.values import Json

MEDIA_KINDS = ["image", "audio", "video"]
"""Dify's types of file, besides `document`. Each is also how its media types begin."""
_LONGEST_EXPRESSION = 5_000


@dataclass(frozen=True)
class Value:
    code: str
    type: str = "any"
    """As Dify names it, such as `number` or `array[string]`."""
    nullable: bool = False
    present: str | None = None
    """The test of whether it exists, unless it always does. `code` may be read only where this holds."""
    optional: bool = False
    """Whether null stands for a value that does not exist."""
    fields: Mapping[str, Value] = field(default_factory=dict)
    """What is known of an object's fields, or of those of a list's items."""
    is_secret: bool = False

    @property
    def is_list(self) -> bool:
        return self.type.startswith("array")

    @property
    def holds_files(self) -> bool:
        return self.type in ("file", "array[file]")

    def item(self, code: str) -> Value:
        kind = self.type.removeprefix("array").strip("[]") if self.is_list else "any"
        return Value(code, kind or "any", nullable=kind in ("any", ""), fields=self.fields)

    def only_if(self, test: str | None) -> Value:
        return replace(self, present=all_of([test, self.present]))

    def at(self, name: str) -> Value:
        if self.type == "file":
            exists = all_of([self.present, f"{operand(self.code)} is not none" if self.nullable else None])
            return _file_attribute(atom(self.code), name).only_if(exists)
        known = self.fields.get(name, Value("", nullable=True, optional=True))
        code = access(self.code, name)
        value = replace(known, code=code, optional=False)
        return value.only_if(f"{code} is defined" if known.optional or self.nullable else None).only_if(self.present)

    def otherwise(self, fallback: str) -> str:
        """An expression that can always be read."""
        if self.present is None:
            return self.code
        if self.present == f"{self.code} is defined":
            return f"{self.code} | default({fallback})"
        return f"{operand(self.code)} if {self.present} else {fallback}"

    def or_null(self) -> Value:
        """A value that always exists."""
        if self.present is None:
            return self
        return replace(self, code=self.otherwise("none"), nullable=True, optional=True, present=None)

    def as_text(self) -> str:
        """An expression for the value as Dify puts it into a prompt, an address or a condition."""
        code = self.code
        if self.holds_files:
            return "''"
        if self.type == "string":
            spelt = f"{operand(code)} or ''" if self.nullable else code
        elif self.is_list:
            listed = f"{operand(code)} | tojson" if self.type == "array[string]" else python_text(code)
            spelt = f"{listed} if {operand(code)} else ''"
        else:
            spelt = python_text(code) if self.type == "boolean" else f"{operand(code)} | string"
            spelt = f"{spelt} if {operand(code)} is not none else ''" if self.nullable else spelt
        return replace(self, code=spelt).otherwise("''")

    def as_markdown(self) -> str:
        """A template for the value as Dify puts it into an answer."""
        code = operand(self.code)
        if self.type == "file":
            return inserting(self.at("name").as_text())
        if self.is_list:
            item = self.item("entry")
            spelt = {"string": "entry", "number": "entry", "file": "entry.name"}.get(item.type, python_text("entry"))
            listed = operand(replace(self, code=f"{code} or []" if self.nullable else code).otherwise("[]"))
            return f"{{% for entry in {listed} %}}- {inserting(spelt)}{{{{ '\\n' if not loop.last }}}}{{% endfor %}}"
        if self.type == "object":
            spelt = f"{code} | tojson(2)" + (f" if {code} is not none else ''" if self.nullable else "")
            return inserting(replace(self, code=spelt).otherwise("''"))
        return inserting(self.as_text())


NOTHING = Value("none", "string", nullable=True, optional=True)


def _file_attribute(file: str, name: str) -> Value:
    kind = f"{file}.media_type[:5]"
    known = {
        "name": f"{file}.name",
        "size": f"{file}.size",
        "mime_type": f"{file}.media_type",
        "extension": f"'.' ~ {file}.name.split('.')[-1] | lower",
        "type": f"{kind} if {kind} in {literal(MEDIA_KINDS)} else 'document'",
        "transfer_method": "'local_file'",
    }
    if name not in known:
        raise Unsupported(f"It reads a file's {name}, which a file does not have here. Pass on the file itself.")
    return Value(known[name], "number" if name == "size" else "string")


def described_by(schema: Json, code: str) -> Value:
    """A value that fits a JSON Schema."""
    schema = schema if isinstance(schema, dict) else {}
    kind = schema.get("type")
    if kind == "array":
        item = described_by(schema.get("items"), "")
        return Value(code, "array[any]" if item.is_list else f"array[{item.type}]", fields=item.fields)
    if kind not in ("string", "number", "integer", "boolean", "object"):
        return Value(code, nullable=True)
    properties, required = schema.get("properties"), schema.get("required")
    fields = {
        name: replace(described_by(part, ""), optional=not isinstance(required, list) or name not in required)
        for name, part in (properties.items() if isinstance(properties, dict) else ())
    }
    return Value(code, "number" if kind == "integer" else kind, fields=fields)


def json_type(kind: str) -> dict[str, Json]:
    """Dify's type as a state key or a schema declares it."""
    if kind.startswith("array"):
        return {"type": "array"} | ({"items": "file"} if kind == "array[file]" else {})
    return {"type": kind} if kind in ("string", "number", "boolean", "object", "file") else {}


def literal(value: Json) -> str:
    if isinstance(value, str):
        escaped = json.dumps(value, ensure_ascii=False)[1:-1]
        return f'"{escaped}"' if "'" in value else "'" + escaped.replace('\\"', '"') + "'"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    return "none" if value is None else json.dumps(value)


def python_text(code: str) -> str:
    """Python's spelling, as in `True`, `None` and `['a']`, where a template's own would be JSON."""
    return f"'%s' | format({code})"


def access(code: str, name: str) -> str:
    return f"{atom(code)}.{name}" if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) else f"{atom(code)}[{literal(name)}]"


def all_of(tests: Iterable[str | None]) -> str | None:
    """None is a test that always holds."""
    kept = list(dict.fromkeys(filter(None, tests)))
    loose = (nodes.Or, nodes.CondExpr) if len(kept) > 1 else ()
    return " and ".join(f"({test})" if isinstance(_top(test), loose) else test for test in kept) or None


def any_of(tests: Iterable[str]) -> str:
    kept = list(dict.fromkeys(tests))
    return " or ".join(f"({test})" if isinstance(_top(test), nodes.CondExpr) else test for test in kept) or "false"


def atom(code: str) -> str:
    """In brackets, unless a field or a call can follow it as it is."""
    is_tight = isinstance(_top(code), nodes.Name | nodes.Getattr | nodes.Getitem | nodes.Call | nodes.Literal)
    return code if is_tight and not code[0].isdigit() else f"({code})"


def operand(code: str) -> str:
    """In brackets, unless an operator or a filter can follow it as it is."""
    return code if isinstance(_top(code), nodes.Filter | nodes.Const) else atom(code)


@lru_cache(maxsize=4096)
def _top(code: str) -> nodes.Node:
    if len(code) > _LONGEST_EXPRESSION:
        raise Unsupported("One of its expressions is too long to be written here. Work the value out in a Code node.")
    return next(next(ENVIRONMENT.parse(inserting(code)).iter_child_nodes()).iter_child_nodes())
