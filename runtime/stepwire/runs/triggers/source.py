"""One trigger of one served graph."""

from __future__ import annotations

import asyncio
import logging
from typing import Final, NamedTuple

from stepwire import conversations, launch
from stepwire.engine.labels import Labels
from stepwire.errors import StepwireError, UsageError
from stepwire.files import Holder
from stepwire.files.handle import File, has_handles, with_files_kept
from stepwire.journal.triggers import TriggerRecords
from stepwire.runs.hosting import uploads
from stepwire.runs.hosting.graphs import ServedGraph
from stepwire.runs.hosting.host import Host
from stepwire.runs.hosting.ledger import SERVED
from stepwire.runs.hosting.orders import Order, Sending, run_of_key
from stepwire.runs.triggers.inputs import Event, given_by
from stepwire.services.secrets import Secrets
from stepwire.values import Json
from stepwire.values.files import with_files_replaced

TRIGGER: Final = "trigger"

_log = logging.getLogger("stepwire")


class UnfitEvent(UsageError):
    """The event can never be a run of this graph. After any other error it is worth offering again."""


class Fired(NamedTuple):
    run: str | None
    """None if the trigger's `when` turned the event down."""
    repeated: bool = False


class Source:
    def __init__(self, host: Host, graph: ServedGraph, name: str, records: TriggerRecords, secrets: Secrets) -> None:
        self.host, self.graph, self.name, self.records, self.secrets = host, graph, name, records, secrets
        self.trigger = graph.program.graph.triggers[name]
        self.id = f"{graph.mark}/{name}"
        self.trouble = ""
        """What keeps it from working just now."""

    def __str__(self) -> str:
        return f"{self.graph.name}/{self.name}"

    def began(self, event_id: str) -> float | None:
        """When the event's run began, if it has one. A receipt is written before its run goes, so it is read after."""
        run = run_of_key(self.graph, self._key(event_id))
        summary = self.host.ledger.find(run)
        return summary.started if summary else self.records.receipt(run)

    async def fire(self, event_id: str, event: Event) -> Fired:
        """Return once the event's run is on disk."""
        if self.began(event_id) is not None:
            return self._repeat(event_id)
        if not has_handles(event):
            return await self._start(event_id, event, None)
        holder = Holder.passing()  # Templates read a file as its value, with its name and size.
        try:
            return await self._start(event_id, await asyncio.to_thread(with_files_kept, event, holder), holder)
        finally:
            await asyncio.to_thread(holder.release)

    async def _start(self, event_id: str, event: Event, holder: Holder | None) -> Fired:
        keys = self.graph.program.inputs
        try:
            if (given := given_by(self.trigger, keys, event)) is None:
                return Fired(None)
            if given.conversation in (conversations.UNNAMED, conversations.STUDIO):
                raise UsageError(f"The conversation id '{given.conversation}' is reserved.")
            # Only the event's own files become uploads. The host refuses a description that a sender made up.
            uploaded = with_files_replaced(
                given.inputs, lambda file: File(file) if holder and holder.has(file) else file
            )
            # The host's own refusal of the inputs could not be told from a fault that passes, such as a missing worker.
            async with uploads.received(keys, uploaded, {}) as (inputs, _):
                launch.checked_inputs(self.graph.program, inputs)
        except UsageError as error:
            raise self.refuse(event_id, str(error), event) from None
        conversation, sending = self.secrets.hide(given.conversation), Sending(self._key(event_id))
        labels: Labels = {TRIGGER: self.name}
        if self.trigger.kind == "folder":
            labels["trigger_file"] = self.secrets.hide(event["path"])
        try:
            run = await self.host.start(Order(self.graph, uploaded, conversation, sending=sending, labels=labels))
        except UsageError as error:
            if self.began(event_id) is not None:  # Another delivery of it was quicker, and differed in some detail.
                return self._repeat(event_id)
            raise StepwireError(str(error)) from None
        self.records.drop_refusal(self.id, event_id)
        return Fired(run)

    def refuse(self, event_id: str, why: str, event: Event) -> UnfitEvent:
        """Keep an event that does not fit for the operator to see. Its id is not used up."""
        why = self.secrets.hide(why, cut_too=True)
        self.records.add_refusal(self.id, event_id, why, self.secrets.hide(_without_bytes(event)))
        _log.warning("The trigger %s started no run. %s GET /triggers shows what it was given.", self, why)
        return UnfitEvent(why)

    def note_trouble(self, trouble: str) -> None:
        """The log is told once, however often it is met. An empty text ends it."""
        if trouble and trouble != self.trouble:
            _log.warning("The trigger %s is held up, and keeps trying. %s", self, trouble)
        self.trouble = trouble

    def runs_going_on(self) -> int:
        labels = (live.run.spec.labels for live in self.host.carrier.live.values())
        return sum((one.get(SERVED), one.get(TRIGGER)) == (self.graph.mark, self.name) for one in labels)

    def _repeat(self, event_id: str) -> Fired:
        return Fired(run_of_key(self.graph, self._key(event_id)), repeated=True)

    def _key(self, event_id: str) -> str:
        """No client's own key has a line break."""
        return f"{self.name}\n{event_id}"


def _without_bytes(value: Json) -> Json:
    if isinstance(value, dict):
        return {name: _without_bytes(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_bytes(item) for item in value]
    return value.name if isinstance(value, File) else value
