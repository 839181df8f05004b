"""The validator of a JSON Schema. jsonschema is slow to import, so that waits until a schema is met."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import TYPE_CHECKING

from stepwire.values import JsonSchema

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


def validator_of(schema: JsonSchema) -> Validator:
    return _validator(json.dumps(schema))


@lru_cache(maxsize=1024)
def _validator(source: str) -> Validator:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    schema = json.loads(source)
    kind = validators.validator_for(schema, default=Draft202012Validator)
    # An empty registry, or references would be fetched from the network.
    validator: Validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    return validator
