"""Starts, answers, cancels and recovers a server's runs.

A run is *live* while this process carries it, and *at rest* once it has finished, failed, stopped or has only
questions left. These always hold:

- No request owns a live run; the `Carrier` does. So a client that is slow or gone changes nothing.
- The journal is the only record. A run at rest takes no memory, and a restarted host knows all that the old one did.
- Requests that change one run take its lock, so that two of them never resume it twice.
- A stopped run without the label CANCELLED was cut short by a crash or a shutdown, and is resumed.
"""

from __future__ import annotations

import asyncio
import json
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from weakref import WeakValueDictionary

from stepwire import conversations, launch
from stepwire.engine import events
from stepwire.engine.questions import TooLate
from stepwire.engine.replay import Replay
from stepwire.engine.run import Run
from stepwire.engine.spec import Result, RunSpec
from stepwire.errors import StepwireError, UsageError
from stepwire.journal.store import default_journal
from stepwire.runs.hosting import uploads
from stepwire.runs.hosting.carrier import Carrier
from stepwire.runs.hosting.chats import Chats
from stepwire.runs.hosting.deadlines import watch_deadlines
from stepwire.runs.hosting.graphs import Graphs, ServedGraph
from stepwire.runs.hosting.ledger import CANCELLED, FINGERPRINT, FOLLOW_UPS, REQUEST, SERVED, Ledger
from stepwire.runs.hosting.live import LiveRun
from stepwire.runs.hosting.orders import ONCE, Order, Sending, run_of_key
from stepwire.runs.hosting.refusals import NotAsked, NotFound, ShuttingDown, WrongState
from stepwire.runs.hosting.retries import Attempt, Retries
from stepwire.runs.launcher import Launcher
from stepwire.values import Json, brief, digest

MOST_CRASHES = 5
"""A run that was resumed this often without getting anywhere may be what kills the process."""
POLL_SECONDS = 0.1
"""For runs that another process carries."""

_log = logging.getLogger("stepwire")


class Host:
    def __init__(
        self, graphs: Graphs, *, most_runs: int, model: str | None = None, cluster: Launcher | None = None
    ) -> None:
        self.graphs, self.ledger = graphs, Ledger(default_journal(), graphs)
        self.carrier = Carrier(self.ledger.journal, cluster or launch, most_runs)
        self.retries, self.chats = Retries(), Chats(self)
        self._model = model
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._chores: list[asyncio.Task[None]] = []

    async def start(self, order: Order) -> str:
        """Give the run's id, which for a repeated request is that of its first run."""
        _refuse_if_reserved(order.conversation)
        program = order.graph.program
        given = program.unaliased(order.inputs)
        async with uploads.received(program.inputs, given, order.remembered) as (inputs, remembered):
            return await self._start(replace(order, inputs=inputs, remembered=remembered))

    async def _start(self, order: Order) -> str:
        spec = RunSpec(
            inputs=order.inputs, model=self._model, conversation=order.conversation, remembered=order.remembered
        )
        spec.labels = order.labels | {SERVED: order.graph.mark}
        if order.traceparent:
            spec.labels["traceparent"] = order.traceparent
        key, attempt = order.sending
        if key is not None:
            return await self._start_by_key(order, spec, key)
        if attempt is not None:
            return await self._start_unless_retried(order, spec, attempt)
        await self.carrier.start(order.graph.program, spec)
        return spec.id

    async def _start_by_key(self, order: Order, spec: RunSpec, key: str) -> str:
        spec.id = run_of_key(order.graph, key)
        spec.labels[REQUEST] = digest(json.dumps([order.inputs, order.conversation, order.remembered], sort_keys=True))
        async with self.lock(spec.id), self.ledger.reserving(spec.id):
            if (earlier := self.ledger.find(spec.id)) is None:
                await (await self.carrier.start(order.graph.program, spec)).saved()
            elif earlier.labels.get(REQUEST) != spec.labels[REQUEST]:
                raise UsageError(f"This idempotency key belongs to run {spec.id}, which had other inputs.")
        return spec.id

    async def _start_unless_retried(self, order: Order, spec: RunSpec, attempt: Attempt) -> str:
        spec.labels[FINGERPRINT] = attempt.fingerprint
        async with self.lock(attempt.fingerprint):
            if attempt.number and (first := self.retries.first_run(attempt, self._sent_before(attempt))):
                return first
            try:
                await self.carrier.start(order.graph.program, spec)
            except StepwireError:
                self.retries.note_refusal(attempt)
                raise
        return spec.id

    def _sent_before(self, attempt: Attempt) -> list[str]:
        """Newest first. A run that has just begun is not in the journal yet."""
        stored = self.ledger.sent_before(attempt)
        alike = (
            run
            for run, live in self.carrier.live.items()
            if live.run.spec.labels.get(FINGERPRINT) == attempt.fingerprint
        )
        return [run for run in alike if run not in stored][::-1] + stored

    async def accepted(self, run: str) -> Result:
        """Where the run stands, once it would survive a crash."""
        if live := self.carrier.live.get(run):
            await live.saved()
            if live.task.done():
                return live.task.result()
        return await self.status(run)

    async def status(self, run: str) -> Result:
        if live := self.carrier.live.get(run):
            return Result(run, "running", {}, None, live.run.questions.waiting, live.run.usage)
        return await self.ledger.result(run)

    async def settled(self, run: str) -> Result:
        """The result, once the run has finished, failed, stopped or come to wait."""
        while not (live := self.carrier.live.get(run)) and not self.carrier.closing:
            status = self.ledger.summary(run).status
            if status == "stopped" and await self._recover(run):  # The process that carried it has just gone.
                continue
            if status != "running" and (result := await self.ledger.result(run)).status != "running":
                return result
            await asyncio.sleep(POLL_SECONDS)
        result = await (live.result() if live else self.ledger.result(run))
        if self.carrier.closing and result.status in ("stopped", "running") and not (live and live.cancelled):
            raise ShuttingDown(f"The server is shutting down. Run {run} goes on when it is started again.")
        return result

    async def answer(self, run: str, answers: Mapping[str, Json], sending: Sending = ONCE) -> None:
        """Either all of the answers fit and are taken, or none is.

        A repeat of the request does nothing. Otherwise a yes to one question could approve the next one too.
        """
        async with self.lock(run):
            if await self._was_taken(run, sending):
                return
            live = self.carrier.live.get(run)
            if not live and (status := self._status_at_rest(run)) != "waiting":
                raise NotAsked(f"Run {run} is not waiting for an answer: it has {status}.")
            if live:
                await live.saved()
            try:
                answers = Replay(self.ledger.journal.open(run).events).matched(answers)
            except TooLate as error:
                raise NotAsked(str(error)) from None
            if live:
                self._note_taken(run, sending)
                if await self._answer_live(live, answers):
                    return
                if (ending := live.task.result().status) != "waiting":
                    raise NotAsked(f"Run {run} has {ending} before it could take the answer.")
            await (await self._resume(run, answers, sending)).answered(answers)

    async def time_out(self, run: str) -> None:
        """Resume a run at rest, if the deadline of one of its questions has passed."""
        async with self.lock(run):
            is_at_rest = run not in self.carrier.live and self.ledger.summary(run).status == "waiting"
            if is_at_rest and self.ledger.overdue(run):
                await self._resume(run, {}, ONCE)

    async def _was_taken(self, run: str, sending: Sending) -> bool:
        if not sending.may_be_a_repeat:
            return False
        if live := self.carrier.live.get(run):
            await live.saved()
        return sending.mark in self.ledger.summary(run).labels.get(FOLLOW_UPS, {})

    def _note_taken(self, run: str, sending: Sending) -> None:
        """Before the request has any effect, so that no crash comes between the two."""
        if mark := sending.mark:
            self.ledger.journal.add_labels(run, {FOLLOW_UPS: {mark: True}})

    async def _answer_live(self, live: LiveRun, answers: Mapping[str, Json]) -> bool:
        """False if the run comes to rest first. One that was just resumed has yet to put its questions again."""
        while not live.task.done():
            is_open = answers.keys() <= {question["step"] for question in live.run.questions.waiting}
            if is_open and not (isinstance(live.run, Run) and live.run.suspending):
                secrets = self.carrier.services(live.run.spec.model).secrets
                for step, value in answers.items():
                    live.run.answer(step, secrets.hide(value))
                await live.answered(answers)
                return True
            await live.changed(live.events_seen)
        return False

    async def resume(self, run: str, retry_unknown: bool, sending: Sending = ONCE) -> None:
        """Carry on a run that failed or was stopped. A repeat of the request does nothing."""
        async with self.lock(run):
            if await self._was_taken(run, sending):
                return
            if run not in self.carrier.live and self._status_at_rest(run) != "finished":
                await self._resume(run, {}, sending, retry_unknown)
                self.ledger.journal.add_labels(run, {CANCELLED: False})

    async def cancel(self, run: str, *, finish_calls: bool = False) -> Result:
        """Stop a run for good. One that has already finished or failed stays as it is.

        No new step begins. Calls that have begun are cut off, or with `finish_calls` awaited and recorded.
        """
        # Before the lock, which an answer may hold until the run gets somewhere.
        if live := self.carrier.live.get(run):
            await self._stop(live, finish_calls)
        async with self.lock(run):
            if live := self.carrier.live.get(run):
                await self._stop(live, finish_calls)
            if (status := self._status_at_rest(run)) == "waiting":
                await self._stop(await self.carrier.resume(run, {}))
            elif status == "stopped":
                self.ledger.journal.add_labels(run, {CANCELLED: True})
        return await self.ledger.result(run)

    async def _stop(self, live: LiveRun, finish_calls: bool = False) -> None:
        live.cancelled = True
        if finish_calls and isinstance(live.run, Run):  # A run on a cluster winds down only its follower.
            live.run.wind_down()
            await live.saved()  # The calls may take long, and a restart meanwhile must not resume the run.
            self.ledger.journal.add_labels(live.run.spec.id, {CANCELLED: True})
        else:
            live.run.stop()
        await live.result()

    async def delete_conversation(self, graph: ServedGraph, conversation: str) -> conversations.Deleted:
        """All of its runs go, also those that another program made."""
        _refuse_if_reserved(conversation)
        for run, live in self.carrier.live.items():  # The journal may not know of one that has just begun.
            if (live.run.spec.labels.get(SERVED), live.run.spec.conversation) == (graph.mark, conversation):
                raise WrongState(f"Run {run} of this conversation is running. Wait for it, or cancel it first.")
        try:
            deleted = await conversations.delete_conversation(graph.program, conversation)
        except UsageError as error:  # Another process is carrying one of its runs.
            raise WrongState(str(error)) from None
        if not any(deleted):
            raise NotFound(f"The graph '{graph.name}' has no conversation {brief(conversation)}.")
        return deleted

    async def recover(self) -> int:
        """Resume the runs that a crash or a shutdown cut short, and give their number. Begin to watch deadlines."""
        runs = self.ledger.unfinished()
        elsewhere = [run for run in runs if self.ledger.summary(run).status == "running"]
        chores = self._take_over(elsewhere), watch_deadlines(self.ledger, self.time_out)
        self._chores += map(asyncio.create_task, chores)
        return sum(await asyncio.gather(*map(self._recover, runs)))

    async def _take_over(self, runs: list[str]) -> None:
        """The server that this one replaces may still be winding down."""
        while runs:
            await asyncio.sleep(POLL_SECONDS)
            still = [run for run in runs if (summary := self.ledger.find(run)) and summary.status == "running"]
            await asyncio.gather(*map(self._recover, set(runs).difference(still)))
            runs = still

    async def _recover(self, run: str) -> bool:
        try:
            async with self.lock(run):
                summary = self.ledger.find(run)
                if not summary or summary.status != "stopped" or summary.labels.get(CANCELLED):
                    return False
                if _crashes(self.ledger.journal.open(run).events) >= MOST_CRASHES:
                    raise StepwireError(f"The server has died {MOST_CRASHES} times at the same point of it.")
                await self.carrier.resume(run, {})
        except StepwireError as error:
            _log.warning("Run %s was not resumed. %s", run, error)
            return False
        return True

    async def close(self, grace: float, hurry: Callable[[], bool]) -> None:
        for chore in self._chores:
            chore.cancel()
        await self.carrier.close(grace, hurry)

    def lock(self, name: str) -> asyncio.Lock:
        return self._locks.setdefault(name, asyncio.Lock())

    def _status_at_rest(self, run: str) -> events.RunOutcome:
        if (status := self.ledger.summary(run).status) == "running":
            raise WrongState(f"Another process is carrying run {run}.")
        return status

    async def _resume(
        self, run: str, answers: Mapping[str, Json], sending: Sending, retry_unknown: bool = False
    ) -> LiveRun:
        with self.carrier.admitted():
            live = await self.carrier.resume(run, answers, retry_unknown)
        self._note_taken(run, sending)
        return live


def _refuse_if_reserved(conversation: str | None) -> None:
    """These hold what the machine's own user said."""
    if conversation in (conversations.UNNAMED, conversations.STUDIO):
        raise UsageError(f"The conversation id '{conversation}' is reserved. Choose another.")


def _crashes(recorded: list[events.Recorded]) -> int:
    """How often the run has started since it last got an answer or ended in good order."""
    starts = 0
    for event in reversed(recorded):
        if isinstance(event, events.CallEnded | events.RunEnded):
            break
        starts += isinstance(event, events.RunStarted)
    return starts
