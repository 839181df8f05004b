"""`stepwire worker`: holds graphs as they were when it started, and carries out their runs."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from temporalio.worker import Worker

from stepwire.errors import Failure, GraphError, StorageError, UsageError
from stepwire.files.runs import release_abandoned
from stepwire.files.shelf import shelf
from stepwire.graph.program import load_program
from stepwire.headless.temporal.activities import HEARTBEAT_SECONDS, HELD, Activities
from stepwire.headless.temporal.cluster import Cluster
from stepwire.headless.temporal.references import HoldValue, is_open
from stepwire.headless.temporal.workflows import Admit, GraphWorkflow
from stepwire.headless.warming import warm_up_for
from stepwire.journal.store import Journal, default_journal_path
from stepwire.services.store import always_needs_store, open_store

GRACE = timedelta(minutes=2)
"""How long a worker that is asked to stop lets its calls go on."""
_TIDY_SECONDS = 3600
_STICKY = timedelta(seconds=2)
"""How long a run waits for the worker that has it in memory, before another replays it."""


def work(cluster: Cluster, paths: Sequence[Path], concurrency: int = 100, model: str | None = None) -> None:
    """Serve until SIGINT or SIGTERM. `concurrency` is the most calls at once for each graph."""
    # Temporal logs a traceback for each cancelled call. How a call ended is in its run's trace.
    logging.getLogger("temporalio.activity").addFilter(_is_no_cancellation)
    calls = asyncio.new_event_loop()
    for path in paths:
        try:
            held = Activities(load_program(Path(path)), model, calls)
        except (Failure, GraphError) as error:
            raise UsageError(f"Cannot serve {path}:\n{error}") from None
        HELD[held.edition.queue(cluster.queue)] = held
    threading.Thread(target=calls.run_forever, name="stepwire-calls", daemon=True).start()
    try:
        asyncio.run(_serve(cluster, concurrency))
    finally:
        for held in HELD.values():
            asyncio.run_coroutine_threadsafe(held.services.aclose(), calls).result(timeout=10)


async def _serve(cluster: Cluster, concurrency: int) -> None:
    client, plain = await cluster.clients()
    for held in HELD.values():
        held.files = await cluster.files()
    name = f"{os.getpid()}@{socket.gethostname()}"
    # More threads would only share the interpreter, and each would be that much nearer to Temporal's two seconds.
    deciding = ThreadPoolExecutor(2, "stepwire-workflow")
    workers = [
        Worker(
            client,
            task_queue=queue,
            workflows=[GraphWorkflow, Admit],
            activities=[held.check, held.call, held.quick_call, held.keep_conversation, held.publish],
            identity=name,
            workflow_task_executor=deciding,
            max_concurrent_workflow_tasks=8,
            max_concurrent_activities=concurrency,
            sticky_queue_schedule_to_start_timeout=_STICKY,
            max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
            graceful_shutdown_timeout=GRACE,
        )
        for queue, held in HELD.items()
    ]
    # Clients read this identity to tell a worker with another version from no worker at all.
    roll = " ".join([name, *(f"{held.edition.graph}={held.edition.version}" for held in HELD.values())])[:900]
    workers.append(Worker(plain, task_queue=cluster.queue, workflows=[HoldValue], activities=[is_open], identity=roll))
    stopping = _stop_signal()
    for held in HELD.values():
        warm_up_for([held.edition.program], held.services.model)
    running = asyncio.gather(*(worker.run() for worker in workers))
    for held in HELD.values():
        program = held.edition.program
        _say(f"Serving '{program.name}' (version {held.edition.version}) on {cluster}.")
        if (program.conversation_keys or always_needs_store(program)) and not open_store().database.shared:
            _say("  Without STEPWIRE_DATABASE, runs that use a conversation, memory or the cache are refused.")
    while not (await asyncio.wait([running, stopping], timeout=_TIDY_SECONDS, return_when=asyncio.FIRST_COMPLETED))[0]:
        await asyncio.to_thread(_drop_old_files)
    if not running.done():
        _say("Stopping once the calls that have begun have ended. Interrupt again to stop at once.")
        await asyncio.gather(*(worker.shutdown() for worker in workers))
    await running


def _drop_old_files() -> None:
    """A worker's copies are only a cache, but its machine may have runs of its own too."""
    if shelf().is_used:
        with suppress(StorageError), closing(Journal(default_journal_path())) as journal:
            release_abandoned(journal.has)


def _stop_signal() -> asyncio.Future[Any]:
    loop, stopping = asyncio.get_running_loop(), asyncio.Event()

    def stop(*_: object) -> None:
        handle_with(signal.SIG_DFL)
        loop.call_soon_threadsafe(stopping.set)

    def handle_with(handler: signal._HANDLER) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handler)

    handle_with(stop)
    return asyncio.ensure_future(stopping.wait())


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    return not (record.exc_info and record.exc_info[0] is asyncio.CancelledError)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
