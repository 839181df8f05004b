"""Getting a value that fits a JSON Schema out of a model's reply: mend, decode and validate."""

from __future__ import annotations

import json
from functools import lru_cache
from itertools import islice

from stepwire.errors import Failure
from stepwire.services.readings import backslash_advice, readings
from stepwire.services.stringified import unstringified
from stepwire.values import Json, JsonSchema, brief
from stepwire.values.validators import validator_of


def fitting_value(text: str, schema: JsonSchema) -> Json:
    """Raises `invalid_output` with what is wrong, in words that serve the model and the user alike."""
    validator, values = validator_of(schema), readings(text)
    fitting = [value for value in values if validator.is_valid(value)]
    fitting = fitting or [one for value in values if validator.is_valid(one := unstringified(value, schema))]
    if fitting and all(value == fitting[0] for value in fitting):
        return fitting[0]
    # A schema without a type lets any text through, though it plainly describes an object or a list.
    if not fitting and text and schema.keys().isdisjoint({"properties", "required", "items"}):
        if validator.is_valid(text):
            return text
        values = values or [text]
    if fitting:
        fault = "it holds several values, and should hold one"
    elif values:
        errors = islice(validator.iter_errors(values[-1]), 5)
        fault = "; ".join(f"at {error.json_path}: {error.message[:300]}" for error in errors)
    else:
        fault = f"{brief(text)} is not JSON"
    advice = "" if values else backslash_advice(text)
    raise Failure("invalid_output", f"The answer does not fit the schema: {fault}.{advice}")


def fits_schema(value: Json, schema: JsonSchema) -> bool:
    """False, too, for a schema that cannot be used."""
    return schema_fault(schema) is None and validator_of(schema).is_valid(value)


def schema_fault(schema: JsonSchema) -> str | None:
    return _fault(json.dumps(schema))


@lru_cache(maxsize=1024)
def _fault(source: str) -> str | None:
    from jsonschema import SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    from stepwire.graph.templates import texts_in

    schema = json.loads(source)
    if not isinstance(schema.get("$schema", ""), str):
        return "$schema should be the address of a JSON Schema version"
    validator = validator_of(schema)
    try:
        validator.check_schema(schema)
    except SchemaError as error:
        return f"at {error.json_path}: {error.message}"
    resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
    for path, text in texts_in(schema):
        try:
            if path[-1] == "$ref":
                resolver.lookup(text)
        except Unresolvable:
            return f"the reference '{text}' leads to nothing inside the schema"
    known = set(validator.VALIDATORS) | {"description", "title", "$schema", "$comment", "default", "examples"}
    if schema and known.isdisjoint(schema):
        return 'it has no JSON Schema keyword. Fields go in {"type": "object", "properties": {...}}'
    return None
