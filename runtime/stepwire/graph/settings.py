"""The building blocks of the file's models.

A *mark* on a setting says what its texts are: templates, or names of keys, ports, tools and so on. The checks, renames,
exports and forms go by marks alone, so they serve any node type. In the JSON Schema a mark is an `x-` keyword.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cache
from inspect import isclass
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_args, get_origin

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from stepwire.graph.templates import texts_in
from stepwire.values import Json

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


def _without_address(name: str) -> str:
    # Some LiteLLM providers take an address as the name, and would send the user's key there.
    if "://" in name:
        raise ValueError("a graph cannot hold a model's address; put it in a profile in the settings, and name that")
    return name.strip()


_JOINS_LINES = BeforeValidator(_joined, json_schema_input_type=str | list[str])
Text = Annotated[str, _JOINS_LINES]
Identifier = Annotated[str, AfterValidator(_identifier)]
Key = Annotated[Identifier, AfterValidator(_unreserved)]
ModelName = Annotated[str, AfterValidator(_without_address)]
Seconds = Annotated[float, Field(gt=0)]


TemplateKind = Literal["value", "expression", "arguments"]
NameKind = Literal["key", "port", "tool", "model", "file", "graph", "input"]
TEMPLATE_KINDS: tuple[TemplateKind, ...] = get_args(TemplateKind)
SettingPath: TypeAlias = tuple[str | int, ...]

_NAMED_IN_EDITOR: dict[str | None, NameKind] = {"key": "key", "ports": "port", "tool": "tool", "tools": "tool"}


def setting(
    default: Any = ...,
    description: str = "",
    *,
    template: TemplateKind | None = None,
    names: NameKind | None = None,
    names_when: dict[str, list[Json]] | None = None,
    editor: str | None = None,
    among: str | None = None,
    advanced: bool = False,
    shown_when: dict[str, list[Json]] | None = None,
    **constraints: Any,
) -> Any:
    """Declare a setting. `constraints` are those of pydantic's `Field`, where `title` is its label in a form.

    `template`: its texts are templates (`value`), bare expressions, or templates that may hold secrets (`arguments`).
    `names`: it holds a name, a list of names, or an object with names as its keys. They are names of state keys, of
        this node's ports, of tools or of models; paths of files or of a graph to run; or that graph's inputs.
    `names_when`: the values that other settings must have for `names` to apply.
    `editor`: the form's editor, where the type and `names` do not say enough.
    `among`: another setting, from whose entries the form lets these be chosen.
    `shown_when`: the values of other settings for which this one matters. An empty list means any value.
    """
    marks: dict[str, Any] = {
        "template": template,
        "names": names or _NAMED_IN_EDITOR.get(editor),
        "names_when": names_when,
        "editor": editor,
        "among": among,
        "advanced": advanced,
        "shown_when": shown_when,
    }
    extra = {f"x-{name}": mark for name, mark in marks.items() if mark}
    return Field(default, description=description, json_schema_extra=extra, **constraints)


def inserting(expression: str) -> str:
    """The template that gives the value of an expression, such as a key."""
    return "{{ " + expression + " }}"


class Source(NamedTuple):
    """One marked text: a template, an expression or a name."""

    path: SettingPath
    """Leads to it in the file, from its node."""
    text: str
    kind: str
    """A TemplateKind or a NameKind."""


class Settings(BaseModel):
    """An object of the graph file. The class methods take it as plain JSON, which need not be valid yet."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, defer_build=True)

    def sources(self) -> Iterator[Source]:
        """Every template and expression."""
        return _marked(type(self), self, TEMPLATE_KINDS, ())

    def names_of(self, kind: NameKind) -> list[str]:
        """The names of this kind that the settings hold."""
        return [source.text for source in _marked(type(self), self, (kind,), ())]

    @classmethod
    def marked_texts(cls, data: Mapping[str, Json], *kinds: TemplateKind | NameKind) -> list[Source]:
        """The texts of these kinds, at any depth. A setting that is left out counts with its default."""
        return list(_marked(cls, data, kinds, ()))

    @classmethod
    def with_texts_changed(
        cls, data: dict[str, Json], kinds: Collection[TemplateKind | NameKind], change: Callable[[str, str], str]
    ) -> dict[str, Json]:
        """With each text of these kinds replaced by `change(text, kind)`. Gives `data` itself if none changes."""
        for field in _fields(cls, tuple(kinds)):
            new = old = field.value_in(data)
            for kind in field.kinds_in(data, kinds):
                new = _changed(new, kind, change, field.is_text)
            if field.part:
                new = _changed_parts(field.part, new, field.depth, kinds, change)
            if new != old:
                data = data | {field.key: new}
        return data

    @classmethod
    @cache
    def settings_with(cls, *, names: NameKind | None = None, editor: str | None = None) -> list[str]:
        """The settings that have this mark, as the file spells them."""
        mark, wanted = ("x-names", names) if names else ("x-editor", editor)
        return [field.alias or name for name, field in cls.model_fields.items() if _marks(field).get(mark) == wanted]


class _Field(NamedTuple):
    """What a walk over marked texts needs to know of one setting."""

    attribute: str
    key: str
    """As the file spells it."""
    default: Json
    template: TemplateKind | None
    names: NameKind | None
    names_when: list[tuple[_Field, list[Json]]]
    is_text: bool
    """Whether the file may give it as a list of lines."""
    part: type[Settings] | None
    """The class of the objects inside it, if they have settings of their own."""
    depth: int
    """How many lists or objects lie around each part."""

    def value_in(self, data: Settings | Mapping[str, Json]) -> Json:
        return data.get(self.key, self.default) if isinstance(data, Mapping) else getattr(data, self.attribute)

    def kinds_in(self, data: Settings | Mapping[str, Json], wanted: Collection[str]) -> Iterator[str]:
        if self.template and self.template in wanted:
            yield self.template
        applies = all(other.value_in(data) in values for other, values in self.names_when)
        if self.names and self.names in wanted and applies:
            yield self.names


def _marks(field: FieldInfo) -> dict[str, Any]:
    return field.json_schema_extra if isinstance(field.json_schema_extra, dict) else {}


@cache
def _fields(model: type[Settings], kinds: tuple[str, ...]) -> list[_Field]:
    """The settings that may hold texts of these kinds."""
    fields = (_field(model, name) for name in model.model_fields)
    return [field for field in fields if field.part or field.template in kinds or field.names in kinds]


def _field(model: type[Settings], name: str) -> _Field:
    field = model.model_fields[name]
    marks, types = _marks(field), list(_types_in(field.rebuild_annotation()))
    parts = [(inner, depth) for inner, depth in types if isclass(inner) and issubclass(inner, Settings)]
    default = None if field.is_required() else field.get_default(call_default_factory=True, validated_data={})
    return _Field(
        name,
        field.alias or name,
        to_jsonable_python(default, by_alias=True),
        marks.get("x-template"),
        marks.get("x-names"),
        [(_field(model, other), values) for other, values in marks.get("x-names_when", {}).items()],
        (_JOINS_LINES, 0) in types,
        *(parts[0] if parts else (None, 0)),
    )


def _types_in(annotation: object, depth: int = 0) -> Iterator[tuple[object, int]]:
    """All that an annotation is made of, each with the number of lists and objects around it."""
    if not get_args(annotation):
        yield annotation, depth
    for inner in get_args(annotation):
        yield from _types_in(inner, depth + (get_origin(annotation) in (list, dict)))


def _entries(value: Json) -> Iterable[tuple[str | int, Json]]:
    return value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()


def _marked(
    model: type[Settings], data: Settings | Mapping[str, Json], kinds: tuple[str, ...], path: SettingPath
) -> Iterator[Source]:
    for field in _fields(model, kinds):
        if not (value := field.value_in(data)) and value != "":
            continue
        place = (*path, field.key)
        for kind in field.kinds_in(data, kinds):
            if kind in TEMPLATE_KINDS:
                texts = texts_in(_joined(value) if field.is_text else value, place)
            else:
                texts = _names_in(value, kind, place)
            yield from (Source(found, text, kind) for found, text in texts)
        if field.part:
            parts = [(place, value)]
            for _ in range(field.depth):
                parts = [((*outer, key), inner) for outer, holder in parts for key, inner in _entries(holder)]
            for found, part in parts:
                if isinstance(part, Settings | dict):
                    yield from _marked(type(part) if isinstance(part, Settings) else field.part, part, kinds, found)


def _names_in(value: Json, kind: str, path: SettingPath) -> Iterator[tuple[SettingPath, str]]:
    if isinstance(value, str) and value:
        yield path, value
    elif kind != "graph":  # An object there is a graph inline.
        for key, item in _entries(value):
            if isinstance(name := key if isinstance(key, str) else item, str) and name:
                yield (*path, key), name


def _changed(value: Json, kind: str, change: Callable[[str, str], str], is_text: bool = False) -> Json:
    if isinstance(value, str):
        return value and change(value, kind)
    if is_text and isinstance(text := _joined(value), str):  # A template's block may span lines.
        return value if (new := change(text, kind)) == text else new.split("\n")
    if isinstance(value, list):
        # An object in a list of names has settings of its own, and its keys are no names.
        holds_names = kind not in TEMPLATE_KINDS
        return [item if holds_names and isinstance(item, dict) else _changed(item, kind, change) for item in value]
    if isinstance(value, dict) and kind in TEMPLATE_KINDS:
        return {key: _changed(item, kind, change) for key, item in value.items()}
    if isinstance(value, dict) and kind != "graph":
        return {change(key, kind): item for key, item in value.items()}
    return value


def _changed_parts(
    part: type[Settings],
    value: Json,
    depth: int,
    kinds: Collection[TemplateKind | NameKind],
    change: Callable[[str, str], str],
) -> Json:
    if not depth:
        return part.with_texts_changed(value, kinds, change) if isinstance(value, dict) else value
    inner = {key: _changed_parts(part, item, depth - 1, kinds, change) for key, item in _entries(value)}
    return inner if isinstance(value, dict) else list(inner.values()) if isinstance(value, list) else value
