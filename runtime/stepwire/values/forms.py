"""A form is a JSON Schema that a person fills in. This reads what they typed, and says what is wrong in their words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from pydantic_core import from_json

from stepwire.errors import suggestion
from stepwire.values import Json, JsonSchema, as_text, brief, fits
from stepwire.values.validators import validator_of

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MOST_MISFITS = 20
_TYPES = {
    "string": "text",
    "number": "a number",
    "integer": "a whole number",
    "boolean": "yes or no",
    "array": "a list",
    "object": "a set of fields",
    "null": "empty",
}
_FORMATS = {"date": "a date such as 2030-12-31", "email": "an email address"}
_BOUNDS = {
    "minimum": "be at least {}",
    "maximum": "be at most {}",
    "exclusiveMinimum": "be more than {}",
    "exclusiveMaximum": "be less than {}",
    "multipleOf": "be a multiple of {}",
    "minLength": "have at least {} characters",
    "maxLength": "have at most {} characters",
    "minItems": "have at least {} items",
    "maxItems": "have at most {} items",
    "pattern": "match {}",
}
_NUMBER_IN_WRITING = re.compile(r"\D{0,4}\d[\d.,' ]*\D{0,4}")
"""Such as 510,90 or $1,200, whose writer would not see what is wrong with it."""
_TRUTHS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


class Misfit(NamedTuple):
    path: tuple[str | int, ...]
    """Leads to the field. Empty for the answer as a whole."""
    fault: str
    """Such as "is missing"."""

    def __str__(self) -> str:
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path).removeprefix(".")
        return f"{field or 'It'} {self.fault}"


def misfits(value: Json, schema: JsonSchema) -> list[Misfit]:
    errors = islice(_errors(value, schema), _MOST_MISFITS)
    return list(dict.fromkeys(misfit for error in errors for misfit in _explained(error)))


def _errors(value: Json, schema: JsonSchema) -> Iterator[ValidationError]:
    from referencing.exceptions import Unresolvable

    with suppress(Unresolvable):  # Only a tool's schema can lead elsewhere, and the tool checks its own arguments.
        yield from validator_of(schema).iter_errors(value)


def _explained(error: ValidationError) -> Iterator[Misfit]:
    path, keyword = tuple(error.absolute_path), error.validator
    wanted: Json = error.validator_value
    given: Json = error.instance
    if keyword == "required":
        yield from (Misfit((*path, name), "is missing.") for name in wanted if name not in given)
    elif keyword == "additionalProperties":
        known = fields_of(error.schema)
        for name in islice((name for name in given if name not in known), _MOST_MISFITS):
            yield Misfit((*path, name[:100]), f"is not one of the fields.{suggestion(name[:100], known)}")
    elif wanted in ("number", "integer") and keyword == "type" and _NUMBER_IN_WRITING.fullmatch(as_text(given)):
        example = "1234.5" if wanted == "number" else "1234"
        yield Misfit(path, f"should be {_TYPES[wanted]} written like {example}, not {brief(given)}.")
    elif requirement := _requirement(str(keyword), wanted):
        yield Misfit(path, f"should {requirement}, not {brief(given)}.")
    elif error.context:  # None of several alternatives fits. The first is the usual one, where the other is null.
        yield from _explained(error.context[0])
    else:
        yield Misfit(path, f"does not fit: {error.message[:200]}.")


def _requirement(keyword: str, wanted: Json) -> str | None:
    match keyword:
        case "type":
            return "be " + " or ".join(_TYPES[name] for name in (wanted if isinstance(wanted, list) else [wanted]))
        case "enum":
            return f"be one of {', '.join(map(as_text, wanted[:30]))}"
        case "format":
            return f"be {_FORMATS.get(wanted, f'in the format {wanted}')}"
    return _BOUNDS[keyword].format(wanted) if keyword in _BOUNDS else None


def fields_of(schema: Json) -> dict[str, JsonSchema]:
    fields = schema.get("properties", {}) if isinstance(schema, dict) else {}
    return {name: field if isinstance(field, dict) else {} for name, field in fields.items()}


def as_filled(value: Json, schema: JsonSchema) -> Json:
    """What a form begins with: the value and the defaults, less any fault that a person could neither see nor mend."""
    if value is None and "default" in schema:
        return schema["default"]
    if (fields := fields_of(schema)) and isinstance(value, dict | None):
        given = value or {}
        others = {} if schema.get("additionalProperties") is False else given
        filled = others | {name: as_filled(given.get(name), field) for name, field in fields.items()}
        nullable = {name for name, one in given.items() if one is None and field_fits(name, None, schema)}
        return {name: one for name, one in filled.items() if one is not None or name in nullable}
    if isinstance(value, list) and isinstance(schema.get("items"), dict):
        return [as_filled(item, schema["items"]) for item in value]
    if isinstance(value, str) and schema.get("type") in ("number", "integer"):
        return _parsed(value) if value.strip() else None
    return as_text(value) if schema.get("type") == "string" and type(value) in (int, float) else value


def field_fits(name: str, value: Json, schema: JsonSchema) -> bool:
    return not any(error.path and error.path[0] == name for error in _errors({name: value}, schema))


def typed_value(text: str, schema: JsonSchema, filled: Json = None, *, bare: bool = True) -> Json:
    """What a person means by a text, in a chat or at a terminal. Whether that fits is for `misfits` to say.

    Fields are typed as JSON; as `name: value`, which changes those of `filled`; or `bare`, if there is just one.
    """
    if not (fields := fields_of(schema)):
        return _typed_field(text, schema)
    if isinstance(whole := _parsed(text), dict):
        return whole
    given = _named_parts(text, fields) or (dict.fromkeys(fields, text) if bare and len(fields) == 1 else {})
    if not given or text.lstrip().startswith("{"):
        return text
    start = filled if isinstance(filled, dict) else {}
    return start | {name: _typed_field(part, fields[name]) for name, part in given.items()}


def _named_parts(text: str, fields: dict[str, JsonSchema]) -> dict[str, str]:
    """`total: 4, due date: Monday` has two, if the form has the fields `total` and `due_date`."""
    spellings = {
        spelling.casefold(): name
        for name, field in fields.items()
        for spelling in (name, name.replace("_", " "), field.get("title") or name)
    }
    label = rf"(?:^|[,;\n])[ \t]*({'|'.join(map(re.escape, spellings))})[ \t]*[:=]"
    before, *parts = re.split(label, text.strip(), flags=re.IGNORECASE)
    pairs = [] if before else zip(parts[::2], parts[1::2], strict=True)
    return {spellings[name.casefold()]: part.strip() for name, part in pairs if name.casefold() in spellings}


def _typed_field(text: str, schema: JsonSchema) -> Json:
    word = text.strip().casefold()
    for option in schema.get("enum", ()):
        if as_text(option).casefold() == word:
            return option
    if "type" in schema and fits(text, schema["type"]):
        return text.strip()
    if word in _TRUTHS and fits(True, schema.get("type")):
        return _TRUTHS[word]
    return _parsed(text)


def _parsed(text: str) -> Json:
    """The text itself, if it is not JSON."""
    with suppress(ValueError):
        return from_json(text, allow_inf_nan=False)
    return text.strip()
