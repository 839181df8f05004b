"""A question as the studio puts it: its text or its call, and the answers on offer."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from stepwire.engine.questions import is_overdue, question_of
from stepwire.errors import counted
from stepwire.values import Json
from stepwire.values.invisible import revealed
from stepwire.values.requests import CallKind, ProposedCall, Question
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.running import Runner
from stepwire_studio.debugger.view import RunView
from stepwire_studio.debugger.viewers.value_viewer import show_value
from stepwire_studio.richtext import Page, Span, aside, link, write_markdown
from stepwire_studio.richtext.markdown import Resolve

if TYPE_CHECKING:
    from stepwire.debug.run_mirror import RunMirror

_LONGEST, _MOST_ARGUMENTS = 40_000, 200
"""An approval is for what the person saw, so only what would stall the window is cut, and never in silence."""
_WIDEST_NAME = 130
APPROVAL_LABELS = {"yes": "Allow", "no": "Refuse"}


class Offer(NamedTuple):
    label: str
    give: Callable[[], object]
    tip: str = ""


class Asked(NamedTuple):
    question: Question
    title: str
    labels: dict[str, str]
    """By choice."""

    @classmethod
    def of(cls, run: RunMirror, question: Question) -> Asked:
        step = run.trace.by_id[question["step"]]
        asking = next((call.started for call in reversed(step.calls.values()) if not call.answer), None)
        call = question_of(asking).get("call") if asking else None
        title = (step.in_graph and run.trace.node_of(step).title) or wording.step_path(step.step)
        labels = {choice: choice for choice in question["choices"]}
        if asking and asking.kind == CallKind.APPROVAL:
            kind_of_run = "rerun" if run.spec.parent else "run"
            title, labels = f"Allow this call by “{title}”?", wording.approval_labels(kind_of_run)
        elif call:
            title = f"Allow this call by “{wording.step_path(step.node_step.step)}”?"
            labels = APPROVAL_LABELS
        return cls(question | {"call": call} if call else question, title, labels)

    @property
    def needs_room(self) -> bool:
        """Whether it has a form or documents, for which the card is too small."""
        return "schema" in self.question or "documents" in self.question

    def offers(self, runner: Runner, view: RunView) -> list[Offer]:
        answer = partial(runner.answer, view, self.question["step"])
        return [Offer(label, partial(answer, choice)) for choice, label in self.labels.items()]

    def standing_offer(self, runner: Runner, view: RunView) -> Offer | None:
        """To allow the call for its node from now on."""
        step = self.question["step"]
        if not (consent := runner.consent_on_offer(view, step)):
            return None
        return Offer(
            wording.always_label(consent), partial(runner.allow_always, view, step), wording.always_tip(consent)
        )


def has_timed_out(question: Question) -> bool:
    return is_overdue(question, time.time())


def either(choices: list[str]) -> str:
    """Such as "yes, no or all"."""
    return " or ".join(filter(None, [", ".join(choices[:-1]), *choices[-1:]]))


def question_to_show(waiting: list[Question], shown: Question | None) -> Question | None:
    """One that is `shown` stays until it is answered, so that a click never lands on a question that just came."""
    return shown if shown in waiting else next(iter(waiting), None)


def write_question(page: Page, question: Question, resolve: Resolve | None = None) -> None:
    if "call" in question:
        write_call(page, question["call"])
        return
    prompt = question["prompt"]
    write_markdown(page, prompt[:_LONGEST], resolve)
    if len(prompt) > _LONGEST:
        page.say(*_rest(page, "The question", prompt))


def write_call(page: Page, call: ProposedCall) -> None:
    """Never as Markdown, and with hidden characters spelt out. Long arguments come last, so they bury no others."""
    page.say(Span(revealed(call["tool"]), "teal", strong=True, mono=True, scale=1.15))
    if not call["args"]:
        page.say(aside("With no arguments."))
        return
    args = dict(islice(call["args"].items(), _MOST_ARGUMENTS))
    long = {name for name, value in args.items() if not _is_short(value)}
    room = _LONGEST // max(len(long), 1)
    names = sorted(args, key=long.__contains__)
    rows = [[[Span(revealed(name[:room]), "muted")], _argument(page, name, args[name], room)] for name in names]
    widest = max(page.fontMetrics().horizontalAdvance(name[:40]) for name in args)
    page.table(rows, headed=False, first_width=min(widest + 20, _WIDEST_NAME))
    if len(args) < len(call["args"]):
        page.say(*_rest(page, "Arguments", call["args"]))


def _is_short(value: Json) -> bool:
    part, whole = wording.pruned(value, 120)
    return whole and not (isinstance(part, str) and "\n" in part)


def _argument(page: Page, name: str, value: Json, room: int) -> list[Span]:
    from stepwire.journal.diff import readable

    part, whole = wording.pruned(value, room)
    text = revealed(readable(wording.with_files_named(part)).replace("\r\n", "\n"))
    if not text.strip():
        spans = [aside(f"({counted(len(text), 'blank character')})" if text else "(empty)")]
    else:
        spans = [Span(text) if isinstance(value, str) else Span(text, "blue", mono=True)]
    return spans if whole else [*spans, Span("\n"), *_rest(page, name, value)]


def _rest(page: Page, title: str, value: Json) -> list[Span]:
    return [Span("There is more. ", "warning", strong=True), link("Show all", partial(show_value, page, title, value))]
