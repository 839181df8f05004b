"""A run's labels say who started it and why, so that it can be found again. They change nothing that it computes."""

from __future__ import annotations

from typing_extensions import TypedDict

from stepwire.values import Json


class TrialSetup(TypedDict, total=False):
    """What a model gave its trial, by node or step, that the run's spec has no place for."""

    answers: dict[str, Json]
    """In place of people's."""
    tools: dict[str, Json]
    """Results for the calls of agents' tools."""


class Labels(TypedDict, total=False):
    """Those that Stepwire itself gives. Whoever starts a run may add others, with any JSON as the value."""

    test: str
    """The file of the graph test that it is a run of."""
    inject: dict[str, Json]
    """By node, the `debug.faults.Fault` that is injected into it."""
    alone: str
    """The address of the one node that the studio ran by itself."""
    trial: TrialSetup
    """A model started it, with the authoring tools."""
    assistant: bool
    """It is a run of the Assistant's own graph."""
    imported: str
    """The name of the run file that it came from."""
    traceparent: str
    """The W3C trace context of its caller."""

    batch: str
    """The id of its batch."""
    batch_row: str
    """The id of its row. A rerun keeps this label."""

    evaluation: str
    """The id of the evaluation that made it."""
    variant: str
    case: str
    """The names of its variant and its case there."""
    trial_key: str
    """Which trial it is of, where side effects are allowed. See `evaluation.trials`."""
    judge: str
    """The name of the score, on the run of a judge."""

    temporal: str
    """The address of the Temporal cluster that it runs on."""
    namespace: str
    """Its namespace there."""

    served: str
    """The mark of the served graph."""
    trigger: str
    """The name of the trigger that started it."""
    trigger_file: str
    """The path of the new file that it did so for, in the watched folder."""
    request: str
    """The digest of a request that had an idempotency key."""
    fingerprint: str
    """The fingerprint of a request from a client that retries by itself."""
    follow_ups: dict[str, bool]
    """The marks of the requests that have answered or resumed it, and that their clients may repeat."""
    cancelled: bool
    """It was stopped on purpose, so a restarted server does not resume it."""
