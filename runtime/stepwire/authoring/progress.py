"""A run of the Assistant as the user sees it: what it said, and a line for each thing that it did."""

from collections.abc import Iterator
from typing import NamedTuple

from stepwire.journal.trace import Trace, TracedStep
from stepwire.values.requests import CallKind
from stepwire.values.updates import as_dict

_WORDS = {
    "describe": ("Looking things up", "Looked things up", "Could not look that up"),
    "read": ("Reading", "Read", "Could not read that"),
    "edit": ("Editing the draft", "Edited the draft", "An edit was refused"),
    "check": ("Checking the draft", "Checked the draft", "Could not check the draft"),
    "run": ("Trying the draft", "Tried the draft", "Could not try the draft yet"),
    "trace": ("Reading a run", "Read a run", "Could not read that run"),
    "rerun": ("Rerunning on the draft", "Reran on the draft", "Could not rerun yet"),
    "evaluate": ("Evaluating the draft", "Evaluated the draft", "Could not evaluate the draft"),
}
"""By tool: while it works, afterwards, and if it failed."""


class Said(NamedTuple):
    text: str


class Did(NamedTuple):
    step: str
    status: str
    words: str
    trial: str = ""
    """The run that it started."""
    why: str = ""
    """What the model was told of a failure."""


def entries(trace: Trace) -> Iterator[Said | Did]:
    for step in trace.steps:
        if step.node == CallKind.MODEL and (text := as_dict(step.result).get("text", "").strip()):
            yield Said(text)
        elif not step.in_graph and step.node in _WORDS:
            yield _did(step)


def _did(step: TracedStep) -> Did:
    doing, done, failed = _WORDS[step.node]
    if step.status != "finished":
        return (
            Did(step.step, step.status, failed, why=step.error["message"])
            if step.error
            else Did(step.step, step.status, doing)
        )
    # The first line of a tool's result is its summary, such as "Run 1f2e3d4c5b: finished. Steps:".
    subject, _, summary = str(step.result).partition("\n")[0].partition(": ")
    arguments = as_dict(next((call.started.request.get("args") for call in step.calls.values()), None))
    if step.node in ("run", "rerun"):
        status = summary.partition(".")[0]
        return Did(step.step, status, f"{done}: {status}", subject.removeprefix("Run "))
    if step.node == "edit":
        return Did(step.step, step.status, summary.removesuffix("."))
    if step.node == "evaluate":
        return Did(step.step, step.status, f"{subject}: {summary.removesuffix('.')}")
    if step.node == "read":
        return Did(step.step, step.status, f"{done} {arguments.get('path') or 'the folder'}")
    detail = ", ".join(arguments.get("names") or ()) or arguments.get("step")
    return Did(step.step, step.status, f"{done}: {detail}" if detail else done)
