"""Models often send a list, an object or a number as a JSON string. Where no text fits, that has one reading."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from pydantic_core import from_json

from stepwire.values import MAX_NESTING, Json, JsonSchema, fits, type_name

_MOST_ALTERNATIVES = 200


def unstringified(value: Json, schema: JsonSchema) -> Json:
    """The value with each such string decoded, at any depth. The rest stays as it is, whether it fits or not."""
    return _decoded(value, [schema], schema, MAX_NESTING)


def _decoded(value: Json, schemas: list[Json], root: JsonSchema, depth: int) -> Json:
    """`schemas` are alternatives."""
    if not depth or not isinstance(value, str | list | dict):
        return value
    options = list(_alternatives(schemas, root))
    if isinstance(value, str):
        if any(_takes(option, value) for option in options):
            return value
        with suppress(ValueError):
            inner = from_json(value, allow_inf_nan=False)
            if any(_takes(option, inner) for option in options):
                return _decoded(inner, options, root, depth - 1)
        return value
    options = [option for option in options if _takes(option, value)]
    if isinstance(value, dict):
        return {
            key: _decoded(item, [_field(one, key) for one in options], root, depth - 1) for key, item in value.items()
        }
    return [_decoded(item, [_item(one, at) for one in options], root, depth - 1) for at, item in enumerate(value)]


def _alternatives(schemas: list[Json], root: JsonSchema) -> Iterator[JsonSchema]:
    """With references followed and unions taken apart. What is not understood takes anything."""
    pending = list(schemas)
    for count, schema in enumerate(pending):
        if count == _MOST_ALTERNATIVES:  # References may go round in a circle.
            yield {}
            return
        if not isinstance(schema, dict):
            yield from [] if schema is False else [{}]
        elif "type" in schema:
            yield schema
        elif isinstance(reference := schema.get("$ref"), str):
            pending.append(_referred(reference, root))
        elif isinstance(union := schema.get("anyOf") or schema.get("oneOf"), list):
            pending += union
        elif isinstance(parts := schema.get("allOf"), list) and len(parts) == 1:
            pending += parts
        else:
            yield schema


def _referred(reference: str, root: JsonSchema) -> Json:
    found: Json = root if reference.startswith("#") else None
    for name in reference.split("/")[1:]:
        found = found.get(name) if isinstance(found, dict) else None
    return found


def _takes(schema: JsonSchema, value: Json) -> bool:
    """Goes by the type alone."""
    if isinstance(choices := schema.get("enum"), list):
        return type_name(value) in map(type_name, choices)
    return fits(value, schema.get("type"))


def _field(schema: JsonSchema, key: str) -> Json:
    if isinstance(fields := schema.get("properties"), dict) and key in fields:
        return fields[key]
    return {} if "patternProperties" in schema else schema.get("additionalProperties")


def _item(schema: JsonSchema, place: int) -> Json:
    first = schema.get("prefixItems")
    return first[place] if isinstance(first, list) and place < len(first) else schema.get("items")
