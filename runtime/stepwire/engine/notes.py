"""Notes: facts about how a step or a call went. They are recorded and shown, and never reach the state.

These are the notes that Stepwire itself takes. A plugin's node or service may add others, with any JSON as the value.
"""

from __future__ import annotations

from typing import Literal

from typing_extensions import TypedDict

from stepwire.errors import ErrorInfo
from stepwire.values import Json
from stepwire.values.messages import Message
from stepwire.values.requests import ModelReply


class StepNotes(TypedDict, total=False):
    why: str
    """Why the step took its port, ended its loop or was skipped."""
    turned_away: list[str]
    """Of a skipped join: the nodes at which the branches that it waited for went another way."""
    pinned: bool
    """Its result was given to it, so its node did not run."""
    stale: bool
    """It used an expired answer from the cache, because the call failed."""
    held: float
    """Seconds for which the debugger paused it."""
    traceback: str
    """Of an exception that its node did not expect."""
    scores: dict[str, float]
    """Of a choice by meaning: how near each case came, by port."""
    ended: Literal["answer", "handoff", "rounds", "repetition"]
    """What ended a model's rounds of tool calls."""
    compacted: str
    """Why the chat was shortened during the step."""
    said: bool
    """Its result was said in the chat."""
    warning: str
    """What the user should know, although the step succeeded."""


class UnreadFile(TypedDict):
    path: str
    why: str


class FailedTool(ErrorInfo):
    tool: str


class FailedModel(ErrorInfo):
    model: str


class AnswerNotes(TypedDict, total=False):
    failed_attempts: list[ErrorInfo]
    """The errors of the attempts before the last."""
    traceback: str
    """Of an exception in a tool, a script or a service."""
    printed: str
    """What a tool or a script printed."""
    warning: str
    """What the user should know, although the call succeeded."""
    mocked: bool
    """The answer was given to a trial or an evaluation, so no call was made."""
    rate_limit_seconds: float
    """How long the call waited because of a rate limit."""

    age: float
    """Of an answer from the cache, in seconds."""
    stands_in_for: ErrorInfo
    """Of a stale answer: the failure that it replaces."""
    not_cached: str
    """Why the answer could not be put in the cache."""

    adjusted: list[str]
    """A sentence for each change that was made to a request so that the model would take it."""
    sent: list[Message]
    """The messages that the model got, where they are not those of the request."""
    partial: ModelReply
    """What a model had replied when the call failed."""
    usage_estimated: bool
    """The provider did not report its tokens."""
    fallback_from: list[FailedModel]
    """The failures of the models that were tried first."""

    answered_by: str
    """Which one of a tool and its fallbacks gave the answer."""
    failed_tools: list[FailedTool]
    """Those that were tried before it."""
    resting: list[str]
    """Those that were put last, because they had failed lately."""
    files_read: Json
    """The stamp of a tool's files before a call that reads them. `services.tools.freshness` explains stamps."""
    files_left: Json
    """Their stamp after a call that may write them."""

    unread: list[UnreadFile]
    """The files that a search could not read."""
    found: bool
    """Whether long-term memory had the key that was asked for."""
