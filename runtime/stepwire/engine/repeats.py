"""Keeps a resumed run from telling again of all the items that still wait for a person.

Resuming starts every open step again. With hundreds of open questions that are answered one by one, those repeats
would fill the journal. So an item's repeated events are put off until something new happens in it, which for most
items is not in this resumption at all.
"""

from __future__ import annotations

from collections.abc import Iterator

from stepwire.engine.events import UNRECORDED, CallStarted, Event, StepStarted, parent_of
from stepwire.engine.replay import Replay
from stepwire.values.requests import CallKind


class Repeats:
    def __init__(self, replay: Replay) -> None:
        waits = replay.last is not None and replay.last.status == "waiting"
        open_calls = replay.open_calls() if waits else []
        self._asked = {call.step: call for call in open_calls if call.kind == CallKind.HUMAN and "[" in call.step}
        self._put_off: dict[str, list[Event]] = {step: [] for asking in self._asked for step in _within_items(asking)}
        """By the steps that are as the journal has them."""

    def __bool__(self) -> bool:
        return bool(self._put_off)

    def to_tell(self, event: Event) -> list[Event]:
        """What is told in the place of this event."""
        step = "" if type(event) in UNRECORDED else getattr(event, "step", "")
        if step in self._put_off and (type(event) is StepStarted or self._is_asked_again(event)):
            self._put_off[step].append(event)
            return []
        outermost_first = reversed(list(_within_items(step)))
        return [*(repeat for around in outermost_first for repeat in self._put_off.pop(around, ())), event]

    def _is_asked_again(self, event: Event) -> bool:
        if type(event) is not CallStarted or (asked := self._asked.get(event.step)) is None:
            return False
        return asked == event._replace(time=asked.time)


def _within_items(step: str) -> Iterator[str]:
    """The step and those around it, out to the outermost item."""
    while "[" in step:
        yield step
        step = parent_of(step)
