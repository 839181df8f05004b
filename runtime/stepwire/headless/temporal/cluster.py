"""Hands runs to Temporal. `start` and `resume` stand in for those of `stepwire.launch`."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cache, lru_cache, partial

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowFailureError
from temporalio.converter import DataConverter
from temporalio.envconfig import ClientConfig
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError

from stepwire import conversations, launch
from stepwire.engine.replay import Replay
from stepwire.engine.spec import RunSpec, new_run_id
from stepwire.errors import UsageError
from stepwire.files import Holder
from stepwire.graph.program import Program
from stepwire.headless.temporal.files import FileCarrier
from stepwire.headless.temporal.following import ClusterRun
from stepwire.headless.temporal.mirror import Mirror
from stepwire.headless.temporal.references import References
from stepwire.headless.temporal.wire import ADMIT, Admission, Converter, Edition
from stepwire.journal.store import Journal, default_journal
from stepwire.services.dispatch import Services
from stepwire.services.secret_files import hidden_in_files
from stepwire.services.secrets import Secrets
from stepwire.values import Json

PICKUP_SECONDS = 30.0
MISMATCH_SECONDS = 8.0
"""Where only workers of another version are seen: time enough for one that is restarting."""
_CONNECT_SECONDS = 15
_SHORTEST_RETENTION = 3600
_SEEN_SECONDS = 75
"""An idle worker asks for work once a minute."""


class Cluster:
    def __init__(self, address: str, namespace: str | None, queue: str) -> None:
        """TLS, the API key and the default namespace come from Temporal's own variables and configuration file."""
        try:
            self._config = ClientConfig.load_client_connect_config()
        except (RuntimeError, ValueError, OSError) as error:
            raise UsageError(f"Temporal's settings cannot be read: {error}") from None
        if "://" in address or not address.rpartition(":")[2].isdigit():
            raise UsageError(f"'{address}' is not a Temporal address. Give a host and a port, such as localhost:7233.")
        self.address, self.queue = address, queue
        self.namespace = namespace or self._config.get("namespace") or "default"
        self._config.update({"target_host": address, "namespace": self.namespace})
        self._connecting = asyncio.Lock()
        self._clients: tuple[Client, Client] | None = None
        self._edition = lru_cache(maxsize=64)(Edition)
        self._asking: dict[object, asyncio.Task[Admission | None]] = {}

    def __str__(self) -> str:
        return f"Temporal at {self.address} (namespace {self.namespace}, queue {self.queue})"

    async def clients(self) -> tuple[Client, Client]:
        """The client for runs, and a plain one on the same connection."""
        async with self._connecting:
            if self._clients is None:
                try:
                    plain = await asyncio.wait_for(Client.connect(**self._config, runtime=_runtime()), _CONNECT_SECONDS)
                    await self._workers(plain)
                except (RuntimeError, ValueError, RPCError, TimeoutError) as error:
                    raise UsageError(f"Cannot use {self}: {str(error) or 'it does not answer'}") from None
                converter = DataConverter(
                    payload_converter_class=Converter, payload_codec=References(plain, self.queue)
                )
                self._clients = Client(plain.service_client, namespace=self.namespace, data_converter=converter), plain
            return self._clients

    async def files(self) -> FileCarrier:
        return FileCarrier((await self.clients())[1], self.queue)

    async def start(
        self, program: Program, spec: RunSpec, *, services: Services | None = None, journal: Journal | None = None
    ) -> ClusterRun:
        secrets = _secrets(program, services)
        with launch.released_on_error(spec.id):
            inputs = secrets.hide(await launch.given_inputs(program, spec))
            inputs = await hidden_in_files(inputs, secrets, Holder.of_run(spec.id))
            edition, client, files = self._edition(program), (await self.clients())[0], await self.files()
            labels = spec.labels | {"temporal": self.address, "namespace": self.namespace}
            spec = await conversations.identified(program, spec, journal=journal)
            has_conversation = spec.conversation is not None and conversations.uses_conversations(program)
            remembered = spec.remembered | await self._admit(edition, spec.model, spec if has_conversation else None)
            with self._explained():
                await files.fetch(spec.id, remembered)
        spec = replace(spec, inputs=inputs, labels=labels, remembered=remembered)
        mirror = Mirror(client, files, edition, spec.id, [], (journal or default_journal()).begin(program, spec))
        return ClusterRun(mirror, spec, edition.queue(self.queue), secrets)

    async def resume(
        self,
        run: str,
        answers: Mapping[str, Json] | None = None,
        *,
        retry_unknown: bool = False,
        services: Services | None = None,
        journal: Journal | None = None,
    ) -> ClusterRun:
        """Follow a run that is still going, or hand over again one that has failed or was stopped."""
        journal = journal or default_journal()
        spec, mirror = await self._caught_up(run, journal)
        try:
            given = Replay(mirror.events).matched(answers)
            # Temporal forgets no workflow this soon, so a crash must have come before the run was handed over.
            is_new = not mirror.events and time.time() - journal.summary(run).started < _SHORTEST_RETENTION
            if not mirror.is_known and not mirror.ended and not retry_unknown and not is_new:
                raise UsageError(
                    f"{self} does not know run {spec.id}, which may have gone further there than its journal here "
                    "shows. If repeating those calls is safe, resume with --retry-unknown."
                )
            secrets = _secrets(mirror.edition.program, services)
            made = ClusterRun(mirror, spec, mirror.queue, secrets, given, retry_unknown)
            if made.needs_worker:
                made.queue = await self._queue_to_go_on(mirror, spec.model)
        except BaseException:
            await mirror.close()
            raise
        return made

    async def refresh(self, run: str) -> None:
        """Bring into the journal what a run did while no one followed it."""
        journal = default_journal()
        summary = journal.summary(run)
        if summary.status in ("stopped", "waiting") and summary.labels.get("namespace") == self.namespace:
            await (await self._caught_up(run, journal))[1].close()

    async def _caught_up(self, run: str, journal: Journal) -> tuple[RunSpec, Mirror]:
        labels = journal.summary(run).labels
        if "temporal" not in labels:
            raise UsageError(f"Run {run} began on this machine. Resume it without --temporal and STEPWIRE_TEMPORAL.")
        if labels["namespace"] != self.namespace:
            raise UsageError(f"Run {run} is in another namespace. Add --namespace {labels['namespace']}.")
        client, files = (await self.clients())[0], await self.files()
        stored, recorder = journal.claim(run)
        try:
            mirror = Mirror(client, files, Edition(stored.program), stored.id, stored.events, recorder)
            with self._explained():
                await mirror.catch_up()
        except BaseException:
            recorder.close()
            raise
        return stored.spec, mirror

    async def _queue_to_go_on(self, mirror: Mirror, model: str | None) -> str:
        """A run that waits stays with its own workers while there are any. Else it takes its tools as they are now."""
        current = mirror.edition.queue(self.queue)
        if mirror.is_open and mirror.queue != current:
            with self._explained():
                if await asyncio.shield(self._ask(mirror.queue, MISMATCH_SECONDS, model, None)):
                    return mirror.queue
        await self._admit(mirror.edition, model)
        return current

    async def _admit(
        self, edition: Edition, model: str | None, in_conversation: RunSpec | None = None
    ) -> dict[str, Json]:
        """Have a worker of this edition check a run. Gives what its conversation holds."""
        program, client = edition.program, (await self.clients())[0]
        with self._explained():
            asked = self._ask(edition.queue(self.queue), PICKUP_SECONDS, model, in_conversation)
            while not (await asyncio.wait([asked], timeout=MISMATCH_SECONDS))[0]:
                await self._refuse_other_versions(client, edition)
            reply = asked.result()
        if reply is None:
            raise UsageError(
                f"No worker took up '{program.name}' within {PICKUP_SECONDS:g} seconds on {self}, so nothing ran. "
                f"Start one with: stepwire worker {program.file} --temporal {self.address}"
            )
        if "refused" in reply:
            raise UsageError(f"The worker refused the run. {reply['refused']}")
        return dict(reply["remembered"])

    def _ask(
        self, queue: str, seconds: float, model: str | None, in_conversation: RunSpec | None
    ) -> asyncio.Task[Admission | None]:
        """The reply of a worker on that queue, or None. Runs that start together, in no conversation, share one."""
        spec = in_conversation
        conversation = [spec.conversation, spec.graph_id, spec.id] if spec else [None, None]

        async def ask() -> Admission | None:
            try:
                reply: Admission = await (await self.clients())[0].execute_workflow(
                    ADMIT,
                    args=[model, *conversation],
                    id=f"stepwire-admit-{new_run_id()}",
                    task_queue=queue,
                    execution_timeout=timedelta(seconds=seconds),
                    task_timeout=timedelta(seconds=5),
                )
            except WorkflowFailureError:
                return None
            return reply

        key = (queue, seconds, model, in_conversation and in_conversation.id)
        if key not in self._asking:
            self._asking[key] = asyncio.create_task(ask())
            self._asking[key].add_done_callback(lambda _: self._asking.pop(key))
        return self._asking[key]

    async def _refuse_other_versions(self, client: Client, edition: Edition) -> None:
        held = (word.partition("=") for identity in await self._workers(client) for word in identity.split())
        versions = {version for graph, _, version in held if graph == edition.graph}
        if versions and edition.version not in versions:
            raise UsageError(
                f"The workers hold a different version of '{edition.program.name}' ({', '.join(sorted(versions))}) "
                f"from this one ({edition.version}), so nothing ran. The graph, its subgraphs, its tool files and "
                "Stepwire itself must be the same. Give the workers these files, and restart them."
            )

    async def _workers(self, client: Client) -> list[str]:
        request = DescribeTaskQueueRequest(
            namespace=self.namespace,
            task_queue=TaskQueue(name=self.queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        describe = partial(client.workflow_service.describe_task_queue, timeout=timedelta(seconds=_CONNECT_SECONDS))
        pollers = (await describe(request, retry=True)).pollers
        return [one.identity for one in pollers if time.time() - one.last_access_time.seconds < _SEEN_SECONDS]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except RPCError as error:
            raise UsageError(f"Cannot use {self}: {error}") from None


@cache
def _runtime() -> Runtime:
    """Temporal's core would log to standard output, and warn of every call that ends after its run has."""
    wanted = "WARN,temporalio_sdk_core::worker::activities=ERROR"
    forwarding = LogForwardingConfig(logging.getLogger("temporalio.core"))
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig(wanted, forwarding)))


def _secrets(program: Program, services: Services | None) -> Secrets:
    """Workers have the secrets. Those that are known here too are kept out of inputs and answers."""
    secrets = services.secrets if services else Secrets()
    for name in program.family_secrets:
        secrets.find(name)
    return secrets
