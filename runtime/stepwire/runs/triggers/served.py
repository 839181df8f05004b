"""The triggers of one server, from its start to its end."""

from __future__ import annotations

import asyncio
import logging
from typing import TYPE_CHECKING

from stepwire.engine.events import Event, RunEnded
from stepwire.errors import StepwireError, UsageError
from stepwire.journal.triggers import TriggerRecords
from stepwire.runs.hosting.host import Host
from stepwire.runs.launcher import HostedRun
from stepwire.runs.triggers.folder import FolderWatch
from stepwire.runs.triggers.source import TRIGGER, Source
from stepwire.services.secrets import Secrets, no_value

if TYPE_CHECKING:
    from stepwire.runs.triggers.clock import Clock

RETRY_SECONDS = 5.0
_LONGEST_MESSAGE = 500

_log = logging.getLogger("stepwire")


class Triggers:
    def __init__(self) -> None:
        """It has none until `set_up`."""
        self.webhooks: dict[str, Source] = {}
        """By `GRAPH/NAME`."""
        self.clocks: list[Clock] = []
        self.folders: list[FolderWatch] = []
        self._tasks: list[asyncio.Task[None]] = []

    def set_up(self, host: Host, secrets: Secrets) -> None:
        """Raises UsageError for a trigger that cannot work. `secrets` are those that the host hides in its runs."""
        named = [(graph, name) for graph in host.graphs for name in graph.program.graph.triggers]
        if not named:
            return
        records = TriggerRecords(host.ledger.journal.path)
        host.carrier.watchers.append(_tell_of_failure)
        for graph, name in named:
            source = Source(host, graph, name, records, secrets)
            for secret in graph.program.family_secrets:
                secrets.find(secret)
            if webhook := source.trigger.webhook:
                if not (secrets.find(webhook.secret) or "").strip():  # Anyone can sign with a blank one.
                    raise UsageError(f"The trigger {source} cannot check its senders. {no_value(webhook.secret)}")
                self.webhooks[str(source)] = source
            elif source.trigger.kind == "cron":
                from stepwire.runs.triggers.clock import Clock  # An export has its library only if it has a schedule.

                self.clocks.append(Clock(source))
            else:
                self.folders.append(FolderWatch(source))

    def start(self) -> None:
        watches: list[Clock | FolderWatch] = [*self.clocks, *self.folders]
        self._tasks = [asyncio.create_task(_keep_looking(watch)) for watch in watches]

    async def stop(self) -> None:
        """What was not fired is found again at the next start."""
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


def _tell_of_failure(run: HostedRun) -> None:
    """No client waits for a trigger's run, so the log must say it."""

    def tell(event: Event) -> None:
        if isinstance(event, RunEnded) and event.status == "failed" and event.error:
            why = event.error["message"][:_LONGEST_MESSAGE]
            _log.warning("Run %s of the trigger %s failed, and can be resumed. %s", run.spec.id, name, why)

    if name := run.spec.labels.get(TRIGGER):
        run.listen(tell)


async def _keep_looking(watch: Clock | FolderWatch) -> None:
    while True:
        try:
            pause, trouble = await watch.look(), ""
        except StepwireError as error:
            pause, trouble = RETRY_SECONDS, str(error)
        except Exception:  # A trigger that ended here would lose every later event without a word.
            _log.exception("The trigger %s met a fault of the server's own.", watch.source)
            pause, trouble = RETRY_SECONDS, "The log has the details."
        watch.source.note_trouble(trouble)
        await asyncio.sleep(pause)
