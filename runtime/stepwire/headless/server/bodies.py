"""The bodies of requests and responses, and how they appear in the OpenAPI document."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from stepwire.graph.settings import Settings
from stepwire.runs.hosting.graphs import Graphs
from stepwire.values import Json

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


class Question(BaseModel):
    step: str
    prompt: str
    choices: list[str]


class RunUsage(BaseModel):
    input_tokens: int
    output_tokens: int
    tokens: int
    cost: float | None = Field(description="US dollars; null where a price is unknown.")


class RunResult(BaseModel):
    run: str
    status: Literal["running", "finished", "failed", "waiting", "stopped"]
    outputs: dict[str, Json]
    error: RunError | None
    waiting: list[Question]
    usage: RunUsage


class Fault(BaseModel):
    type: str
    message: str


class Refused(BaseModel):
    error: Fault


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
    return request_body(forms[0] if len(forms) == 1 else {"oneOf": forms}) | {"parameters": [key]}
