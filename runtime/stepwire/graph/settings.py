"""The building blocks of the file's models. A field's marks drive the checks, the JSON Schema and the forms."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from stepwire.graph.templates import texts_in

RESERVED = ("error", "item", "index", "secrets")


def _joined(value: Any) -> Any:
    return "\n".join(value) if isinstance(value, list) and all(isinstance(line, str) for line in value) else value


def _identifier(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"'{name}' is not a name: use letters, digits and _, and do not begin with a digit")
    return name


def _unreserved(name: str) -> str:
    if name in RESERVED:
        raise ValueError(f"'{name}' is reserved; choose another name")
    return name


Text = Annotated[str, BeforeValidator(_joined, json_schema_input_type=str | list[str])]
Identifier = Annotated[str, AfterValidator(_identifier)]
Key = Annotated[Identifier, AfterValidator(_unreserved)]
Seconds = Annotated[float, Field(gt=0)]


def setting(
    default: Any = ...,
    description: str = "",
    *,
    template: Literal["value", "expression", "arguments"] | None = None,
    editor: str | None = None,
    advanced: bool = False,
    shown_when: dict[str, list[Any]] | None = None,
    **constraints: Any,
) -> Any:
    """Declare a field.

    `template`: its texts are templates (`value`), bare expressions, or templates that may hold secrets (`arguments`).
    `editor`: the form's editor, where the type does not say enough. `key` marks the name of a state key.
    `shown_when`: the values of other settings for which this one matters; none means whenever they are set.
    """
    marks: dict[str, Any] = {"template": template, "editor": editor, "advanced": advanced, "shown_when": shown_when}
    extra = {f"x-{name}": mark for name, mark in marks.items() if mark}
    return Field(default, description=description, json_schema_extra=extra, **constraints)


class Source(NamedTuple):
    """One text that is a template or an expression. `path` leads to it in the file, from its node."""

    path: tuple[str | int, ...]
    text: str
    kind: str


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)

    def sources(self) -> Iterator[Source]:
        for name, key, kind in _fields(type(self)):
            value = getattr(self, name)
            if kind:
                yield from (Source(path, text, kind) for path, text in texts_in(value, (key,)))
            elif isinstance(value, list):
                for position, part in enumerate(value):
                    if isinstance(part, Settings):
                        yield from (found._replace(path=(key, position, *found.path)) for found in part.sources())


@cache
def _fields(model: type[Settings]) -> list[tuple[str, str, Any]]:
    return [
        (
            name,
            field.alias or name,
            marks.get("x-template") if isinstance(marks := field.json_schema_extra, dict) else None,
        )
        for name, field in model.model_fields.items()
    ]
