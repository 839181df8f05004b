"""Schemas as providers take them. Arguments and answers are still checked against the schema as it was written."""

from __future__ import annotations

from collections.abc import Iterator

from stepwire.values import Json, JsonSchema

_ALTERNATIVES = ("anyOf", "oneOf", "allOf")
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMA_HOLDERS = ("items", "prefixItems", "additionalProperties", *_ALTERNATIVES)
_REFUSED_AT_THE_ROOT = ("$schema", "$id", "$ref", "enum", "const", "not", *_ALTERNATIVES)


def acceptable_parameters(schema: JsonSchema) -> JsonSchema:
    """OpenAI and Claude want a plain object with `properties` at the root, and OpenAI wants `items` in every array."""
    root = {**_referred(schema, schema), **schema}
    properties, required = dict(root.get("properties") or {}), list(root.get("required") or ())
    for keyword in _ALTERNATIVES:
        choices = [{**_referred(one, schema), **one} for one in root.get(keyword, ()) if isinstance(one, dict)]
        for name in dict.fromkeys(name for one in choices for name in one.get("properties", ())):
            forms = [one["properties"][name] for one in choices if name in one.get("properties", ())]
            properties.setdefault(name, forms[0] if forms.count(forms[0]) == len(forms) else {"anyOf": forms})
        in_how_many = any if keyword == "allOf" else all
        required += [
            name for name in properties if choices and in_how_many(name in one.get("required", ()) for one in choices)
        ]
    plain = {key: value for key, value in root.items() if key not in _REFUSED_AT_THE_ROOT}
    plain |= {"type": "object", "properties": properties}
    if required:
        plain["required"] = list(dict.fromkeys(required))
    completed: JsonSchema = _completed(plain)
    return completed


def _referred(schema: JsonSchema, root: JsonSchema) -> JsonSchema:
    """What the schema's own `$ref` leads to."""
    start, *path = str(schema.get("$ref")).split("/")
    found: Json = root if start == "#" and path else {}
    for name in path:
        found = found.get(name) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def _completed(schema: Json) -> Json:
    if isinstance(schema, list):
        return [_completed(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    done = dict(schema)
    for key, value in schema.items():
        if key in _SCHEMAS_BY_NAME and isinstance(value, dict):
            done[key] = {name: {} if part is True else _completed(part) for name, part in value.items()}
        elif key in _SCHEMA_HOLDERS:
            done[key] = _completed(value)
    if _has_type(done, "array") and not isinstance(done.get("items"), dict):
        places = done.get("prefixItems") or done.get("items")
        done["items"] = {"anyOf": places} if isinstance(places, list) and places else {}
    if "required" in done and not isinstance(done["required"], list):
        del done["required"]
    elif "required" in done and "properties" in done:  # Gemini refuses a required name that is not described.
        done["required"] = [name for name in done["required"] if name in done["properties"]]
    return done


def has_open_object(schema: Json) -> bool:
    """Whether it has an object whose keys are not all listed, such as a map from names to prices."""
    if not isinstance(schema, dict):
        return False
    others = schema.get("additionalProperties")
    unlisted = others is None and _has_type(schema, "object") and not schema.get("properties")
    is_open = unlisted or others not in (None, False) or "patternProperties" in schema
    return is_open or any(map(has_open_object, _parts(schema)))


def _parts(schema: JsonSchema) -> Iterator[Json]:
    for key, value in schema.items():
        if key in _SCHEMAS_BY_NAME and isinstance(value, dict):
            yield from value.values()
        elif key in _SCHEMA_HOLDERS:
            yield from value if isinstance(value, list) else [value]


def _has_type(schema: JsonSchema, name: str) -> bool:
    kind = schema.get("type")
    return kind == name or (isinstance(kind, list) and name in kind)
