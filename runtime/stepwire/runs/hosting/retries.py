"""Tells a client's own retry of a request from a person who sends the same request again.

Some client libraries repeat a request after a timeout or a lost connection, and number their attempts from 0. They
send no id, so attempts are matched by a fingerprint of all else that they send. Attempt 0 is always a new request.
A later attempt belongs to, in this order:

1. a run with its fingerprint whose client hung up during an earlier attempt;
2. no run, if the attempt before it was refused;
3. the latest run with its fingerprint that is recent enough, whose reply must have been lost on the way;
4. no run: the earlier attempts never arrived.

The fingerprint is a label of the run, so rule 3 holds after a restart. Rules 1 and 2 only tell identical requests
apart, and what they need is kept in memory. In doubt the answer is a run, because a second one might act twice.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from stepwire.journal.summaries import RunSummary

_LONGEST_PAUSE = 120.0
"""Seconds that a client may wait between two attempts."""
_MOST_REMEMBERED = 10_000


class Attempt(NamedTuple):
    """One sending of a request by a client that retries by itself."""

    fingerprint: str
    number: int
    timeout: float
    """Seconds after which the client gives this attempt up."""

    def may_follow(self, run: RunSummary) -> bool:
        """Whether an earlier attempt of this request can have been made before the run came to rest."""
        if run.ended is None or run.status in ("running", "stopped"):
            return True
        return time.time() - run.ended <= self.number * (self.timeout + _LONGEST_PAUSE)


class Retries:
    def __init__(self) -> None:
        self._hung_up: dict[str, int] = {}
        """By run, the number of the attempt that its client gave up."""
        self._refused: dict[tuple[str, int], list[float]] = {}
        """By fingerprint and number, when such attempts were refused."""

    def note_hang_up(self, attempt: Attempt, run: str) -> None:
        self._hung_up[run] = attempt.number
        if len(self._hung_up) > _MOST_REMEMBERED:
            del self._hung_up[next(iter(self._hung_up))]

    def note_refusal(self, attempt: Attempt) -> None:
        times = self._refused.setdefault((attempt.fingerprint, attempt.number), [])
        times[:] = [*_recent(times), time.monotonic()]
        if len(self._refused) > _MOST_REMEMBERED:
            del self._refused[next(iter(self._refused))]

    def first_run(self, attempt: Attempt, runs: Sequence[str]) -> str | None:
        """The run that a retry belongs to, among the recent ones with its fingerprint, which come newest first."""
        for run in runs:
            if self._hung_up.get(run, attempt.number) < attempt.number:
                del self._hung_up[run]
                return run
        previous = attempt.fingerprint, attempt.number - 1
        if refusals := _recent(self._refused.pop(previous, [])):
            self._refused[previous] = refusals[1:]
            return None
        return runs[0] if runs else None


def _recent(times: list[float]) -> list[float]:
    return [moment for moment in times if time.monotonic() - moment <= _LONGEST_PAUSE]
