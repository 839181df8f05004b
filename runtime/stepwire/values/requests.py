"""The built-in kinds of call: what a node asks of each, and what it is answered.

Requests and answers are stored in the journal as they stand here. A request's fingerprint decides whether a rerun
reuses an answer, so a field that is not in use is left out, and the order of fields is kept.
"""

from __future__ import annotations

from enum import StrEnum
from typing import Literal, NotRequired, TypeAlias, cast

from typing_extensions import TypedDict

from stepwire.values import Json, JsonSchema
from stepwire.values.files import FileValue
from stepwire.values.messages import Message, ReasoningState


class CallKind(StrEnum):
    """Any other kind is the import name of a Service. A journal gives kinds as plain text, so compare with `==`."""

    MODEL = "model"
    EMBEDDING = "embedding"
    TOOL = "tool"
    DESCRIBE = "describe"
    MEMORY = "memory"
    CODE = "code"
    HUMAN = "human"
    APPROVAL = "approval"
    """A person's consent to a side effect that may have happened before, as in a rerun."""


ASKS_A_PERSON = (CallKind.HUMAN, CallKind.APPROVAL)


class ToolOffer(TypedDict):
    """A tool as a model is told of it."""

    name: str
    description: str
    parameters: JsonSchema


class ToolDescription(ToolOffer):
    idempotent: bool


class ModelChoice(TypedDict, total=False):
    """Who may answer. Without a `model`, the run's model does."""

    model: str | None
    fallbacks: list[str]
    alone: bool
    """No fallback follows, not even one from the user's settings."""


class ModelOptions(ModelChoice, total=False):
    schema: JsonSchema
    parameters: dict[str, Json]
    """For sampling, such as `temperature`."""


class ModelRequest(ModelOptions):
    messages: list[Message]
    tools: NotRequired[list[ToolOffer]]


def model_request(options: ModelChoice | ModelOptions, messages: list[Message]) -> ModelRequest:
    return cast(ModelRequest, {**options, "messages": messages})


class RequestedCall(TypedDict):
    id: str
    name: str
    arguments: str
    """As the model wrote them, which may not be JSON."""


class ModelReply(TypedDict):
    text: str
    tool_calls: NotRequired[list[RequestedCall]]
    reasoning: NotRequired[str]
    reasoning_state: NotRequired[ReasoningState]
    """Goes on the message that holds the tool calls."""
    model: NotRequired[str]


class EmbeddingRequest(TypedDict):
    """Answered with the similarity of each text to the query, from -1 to 1."""

    query: str
    texts: list[str]


SecretPlace: TypeAlias = tuple[list[str | int], int, int, str]
"""The path to a text among the arguments, where in it the secret begins and ends, and the secret's name."""


class ToolArguments(TypedDict):
    args: dict[str, Json]
    secrets: NotRequired[list[SecretPlace]]


class ToolFallbacks(TypedDict):
    tools: list[str]
    prefer: str
    idempotent: bool | None


class ToolRequest(ToolArguments):
    """Answered with what the tool returns."""

    tool: str
    listed: NotRequired[bool]
    """A pattern let the name through, so it may not reach a file's private functions and imports."""
    fallbacks: NotRequired[ToolFallbacks]


class DescribeRequest(TypedDict):
    """Answered with a list of `ToolDescription`."""

    tools: list[str]
    """Names or patterns."""


class CodeRequest(TypedDict):
    """Answered with the value of the last expression."""

    source: str
    inputs: dict[str, Json]
    memory: int
    """Megabytes."""


class MemoryRequest(TypedDict):
    """`remember` is answered with the entry's key, and `forget` with the number of entries that it removed.

    `recall` of a key is answered with its value or null. Otherwise it gives a list of `key`, `value` and, for a query,
    `score`.
    """

    op: Literal["remember", "recall", "forget"]
    scope: Literal["conversation", "shared"]
    conversation: NotRequired[str | None]
    collection: NotRequired[str]
    key: NotRequired[str]
    value: NotRequired[Json]
    ttl: NotRequired[float | None]
    query: NotRequired[str]
    limit: NotRequired[int]
    by: NotRequired[Literal["both", "words"]]
    threshold: NotRequired[float]


Audience: TypeAlias = Literal["operator", "chat"]
"""Whom a question is for: someone who runs the graph, or the person who chats with it."""


class QuestionDetails(TypedDict, total=False):
    audience: Audience
    """The operator, if it is left out."""
    schema: JsonSchema
    """What the answer must fit."""
    value: Json
    """Fills the form in advance. It need not fit."""
    skip_form: list[str]
    """The choices that may be taken although the fields do not fit."""
    documents: list[FileValue | str]
    """Files and texts to show beside the question."""
    timeout: float
    """Seconds after which the question fails with `timeout`."""


class PersonRequest(QuestionDetails):
    """Answered as `values.answers` says."""

    prompt: str
    choices: list[str]
    call: NotRequired[Json]
    """In a request for consent: the request that waits for it."""


class ProposedCall(TypedDict):
    tool: str
    args: dict[str, Json]
    schema: NotRequired[JsonSchema]
    """Of the arguments. It is there if the approver may change them, or refuse with a reason."""


class Question(QuestionDetails):
    """What a run waits for a person to answer."""

    step: str
    prompt: str
    choices: list[str]
    call: NotRequired[ProposedCall]
    """The call that the person is asked to allow."""
    deadline: NotRequired[float]
    """When its `timeout` is up, in seconds since the epoch."""


def is_for_chat(question: Question) -> bool:
    return question.get("audience") == "chat"
