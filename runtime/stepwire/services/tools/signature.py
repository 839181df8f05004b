"""A live function's arguments: their validator, and their JSON Schema."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any, NotRequired, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, with_config
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import from_json, to_json
from typing_extensions import TypedDict

from stepwire.errors import suggestion
from stepwire.services.stringified import unstringified
from stepwire.values import Json, JsonSchema, brief

_EMPTY = inspect.Parameter.empty
_UNEVALUATED: dict[str, Any] = {}
if sys.version_info >= (3, 14):  # There a hint may name what is imported for type checkers only, without quotes.
    from annotationlib import Format

    _UNEVALUATED["annotation_format"] = Format.FORWARDREF


class _Schemas(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> dict[str, Any]:
        return {}


class Signature:
    def __init__(self, function: Callable[..., object], skip: int = 0) -> None:
        """`skip` counts leading parameters that the caller supplies."""
        inner: Any = inspect.unwrap(function.func if isinstance(function, partial) else function)
        self.docstring = inspect.getdoc(inner) or ""
        try:
            every = list(inspect.signature(function, **_UNEVALUATED).parameters.values())[skip:]
        except ValueError:
            every = [inspect.Parameter("arguments", inspect.Parameter.VAR_KEYWORD)]
        self.parameters = {one.name: one for one in every if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)}
        self.positional = [one for one in every if one.kind is one.POSITIONAL_ONLY]
        names = getattr(inner, "__globals__", None) or getattr(inspect.getmodule(inner), "__dict__", {})
        fields = {name: _field(parameter, names) for name, parameter in self.parameters.items()}
        open_ended = any(one.kind is one.VAR_KEYWORD for one in every)
        config = ConfigDict(
            extra="allow" if open_ended else "forbid", coerce_numbers_to_str=True, arbitrary_types_allowed=True
        )
        self._adapter: TypeAdapter[Any] = TypeAdapter(with_config(config)(TypedDict("Arguments", fields)))  # type: ignore[operator]

    def validate(self, arguments: bytes) -> Any:
        """The arguments by name, from a JSON object. Raises ValidationError."""
        try:
            return self._adapter.validator.validate_json(arguments)
        except ValidationError:
            if (decoded := to_json(unstringified(from_json(arguments), self.schema()))) == arguments:
                raise
            return self._adapter.validator.validate_json(decoded)

    def schema(self) -> JsonSchema:
        schema = self._adapter.json_schema(schema_generator=_Schemas)
        schema.pop("title", None)
        for name, parameter in self.parameters.items():
            if name in schema["properties"] and isinstance(parameter.default, str | int | float | None):
                schema["properties"][name]["default"] = parameter.default
        return schema

    def faults(self, error: ValidationError, hide: Callable[[Json], Json]) -> str:
        found = []
        for fault in error.errors()[:10]:
            place = ".".join(map(str, fault["loc"]))
            if fault["type"] == "missing":
                found.append(f"The argument '{place}' is missing.")
            elif fault["type"] == "extra_forbidden":
                found.append(unknown_argument(place, list(self.parameters)))
            else:
                reason = fault["msg"].replace("Input should", "should")
                found.append(f"The argument '{place}' is {brief(hide(fault['input']))}: {reason}.")
        return " ".join(found)


def unknown_argument(name: str, known: list[str]) -> str:
    hint = suggestion(name, known) or (f" It takes: {', '.join(known)}." if known else " It takes none.")
    return f"There is no argument '{name}'.{hint}"


def _field(parameter: inspect.Parameter, names: dict[str, Any]) -> Any:
    hint: Any = Any
    if parameter.annotation is not _EMPTY:
        holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
        try:
            hint = get_type_hints(holder, names, include_extras=True)["hint"]
            if hint not in (str, int, float, bool, Any):
                TypeAdapter(list[hint], config=ConfigDict(arbitrary_types_allowed=True)).rebuild()
        except (NameError, AttributeError, TypeError, SyntaxError, PydanticUserError):
            hint = Any  # Such as a name that is imported for type checkers only.
    if get_origin(hint) is Annotated and isinstance(text := get_args(hint)[-1], str):
        hint = Annotated[hint, Field(description=text)]
    if isinstance(parameter.default, FieldInfo):
        return Annotated[hint, parameter.default]
    if parameter.default is _EMPTY:
        return hint
    return NotRequired[hint | None if parameter.default is None and hint is not Any else hint]


def documented(docstring: str, schema: JsonSchema) -> tuple[str, JsonSchema]:
    """The description in a docstring, and the schema with what the docstring says of each argument."""
    from docstring_parser import parse

    parsed = parse(docstring)
    for parameter in parsed.params:
        if parameter.description and parameter.arg_name in schema["properties"]:
            schema["properties"][parameter.arg_name].setdefault("description", parameter.description)
    return (parsed.description or "").strip(), schema
