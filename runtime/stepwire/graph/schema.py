"""The JSON Schema of a graph file, made from the models that read it."""

from __future__ import annotations

from collections.abc import Mapping

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema

from stepwire.graph.model import Graph
from stepwire.graph.node import Node
from stepwire.graph.registry import node_types
from stepwire.values import Json


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Json) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def graph_schema(types: Mapping[str, type[Node]] | None = None) -> dict[str, Json]:
    """For these node types, or for all that are installed. A node of another type needs only an id."""
    types = node_types() if types is None else types
    models: list[type[BaseModel]] = [Graph, *types.values()]
    references, whole = models_json_schema([(model, "validation") for model in models], schema_generator=_Generator)
    definitions = whole["$defs"]
    graph = definitions.pop("Graph")
    graph["properties"]["nodes"]["items"] = {
        "type": "object",
        "required": ["id", "type"],
        "properties": {"type": {"anyOf": [{"enum": list(types)}, {"type": "string"}]}},
        "allOf": [
            {"if": {"properties": {"type": {"const": name}}}, "then": references[model, "validation"]}
            for name, model in types.items()
        ],
    }
    for definition in definitions.values():
        for setting in definition.get("properties", {}).values():
            if setting.get("x-names") == "graph":
                setting["anyOf"] = [{"type": "string"}, {"$ref": "#"}]
    return {"$schema": _Generator.schema_dialect, **graph, "title": "Stepwire graph", "$defs": definitions}
