"""The bodies of requests and responses, and how they appear in the OpenAPI document."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated

from pydantic import BaseModel, Field

from stepwire.engine.events import RunStatus
from stepwire.graph.settings import Settings
from stepwire.graph.validation import validated
from stepwire.runs.hosting.graphs import Graphs
from stepwire.values import Json, JsonSchema
from stepwire.values.requests import Question

Conversation = Annotated[str, Field(min_length=1, max_length=256)]


class Patient(Settings):
    background: bool = Field(False, description="Answer 202 once the request is on disk, and do not wait for the run.")


class NewRun(Patient):
    graph: str | None = Field(None, description="The name of a served graph. Needed when there are several.")
    inputs: dict[str, Json] = Field({})
    conversation: Conversation | None = Field(None, description="Runs with one id share history and memory.")


class Answers(Patient):
    answers: dict[str, Json] = Field(min_length=1, description="By the id of a waiting step, or of its node.")


class Resumption(Patient):
    retry_unknown: bool = Field(False, description="Repeat the calls that may already have acted.")


class RunError(BaseModel):
    node: str | None
    kind: str
    message: str


class RunUsage(BaseModel):
    input_tokens: int
    output_tokens: int
    cached_tokens: int = Field(0, description="Those of the input tokens that the provider had cached.")
    tokens: int
    cost: float | None = Field(description="US dollars; null where a price is unknown.")


class RunResult(BaseModel):
    run: str
    status: RunStatus
    outputs: dict[str, Json]
    error: RunError | None
    waiting: list[Question]
    usage: RunUsage


class Fault(BaseModel):
    type: str
    message: str


class Refused(BaseModel):
    error: Fault


def new_run_in_query(query: Mapping[str, str]) -> NewRun:
    """With a form, the parts are the inputs, so the rest is in the address."""
    fields: dict[str, Json] = {name: text for name, text in query.items() if name != "inputs"}
    if "background" in fields:
        fields["background"] = {"true": True, "false": False}.get(fields["background"], fields["background"])
    return validated(NewRun, fields)


def request_body(schema: dict[str, Json], *, required: bool = True) -> dict[str, Json]:
    return {"requestBody": {"required": required, "content": {"application/json": {"schema": schema}}}}


def new_run_operation(graphs: Graphs) -> dict[str, Json]:
    """A form of the request for each graph, with that graph's own inputs."""
    forms = []
    for graph in graphs:
        form, inputs = NewRun.model_json_schema(), graph.inputs_schema()
        form["properties"] |= {"graph": {"type": "string", "enum": [graph.name]}, "inputs": inputs}
        required = ["graph"] * (len(graphs) > 1) + ["inputs"] * bool(inputs["required"])
        forms.append(form | {"title": graph.name, "description": graph.description, "required": required})
    key = {
        "name": "Idempotency-Key",
        "in": "header",
        "schema": {"type": "string"},
        "description": "A request that is sent again with the same key gives the same run, after a restart too.",
    }
    operation: dict[str, Json] = request_body(_one_of(forms)) | {"parameters": [key]}
    if uploading := [graph for graph in graphs if any(one.takes_files for one in graph.program.inputs.values())]:
        parts = [graph.inputs_schema({"type": "string", "format": "binary"}) for graph in uploading]
        operation["requestBody"]["content"]["multipart/form-data"] = {"schema": _one_of(parts)}
        operation["parameters"] += [
            {"name": name, "in": "query", "schema": schema, "description": "Only with a multipart form."}
            for name, schema in NewRun.model_json_schema()["properties"].items()
            if name != "inputs"
        ]
    return operation


def _one_of(schemas: list[JsonSchema]) -> JsonSchema:
    return schemas[0] if len(schemas) == 1 else {"oneOf": schemas}
