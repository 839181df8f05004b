"""The server as a process: its token, its socket, and the order in which it starts and stops."""

from __future__ import annotations

import asyncio
import gc
import ipaddress
import os
import secrets
import socket
import sys
import threading
from argparse import Namespace
from types import FrameType

import uvicorn
from prometheus_client import CollectorRegistry, ProcessCollector, disable_created_metrics

from stepwire.errors import UsageError, counted
from stepwire.headless import console
from stepwire.headless.server import hooks
from stepwire.headless.server.app import make_app
from stepwire.headless.server.connections import TimedConnection
from stepwire.headless.server.web import STALLED_SECONDS
from stepwire.headless.telemetry_options import telemetry_from
from stepwire.headless.temporal import cluster_for
from stepwire.headless.warming import warm_up_for
from stepwire.runs.hosting.graphs import Graphs
from stepwire.runs.hosting.host import Host
from stepwire.runs.retention import Retention
from stepwire.runs.triggers.served import Triggers
from stepwire.services.store import always_needs_store, open_store
from stepwire.telemetry import Telemetry

_OPEN_FILES = 10_240 if sys.platform == "darwin" else 65_536
"""macOS refuses more, whatever its hard limit says."""
_IDLE_SECONDS = 75
"""Longer than proxies and clients keep an idle connection, so that none is closed under a request."""


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, host: Host, triggers: Triggers, grace: float) -> None:
        super().__init__(config)
        self._host, self._triggers, self._grace = host, triggers, grace

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """A signal is the ordinary way to end a server, so it is not raised again. A second one means hurry."""
        self.force_exit, self.should_exit = self.should_exit, True

    def stop_with_input(self) -> None:
        # On Windows, whatever else touched standard input would wait for as long as this reads it.
        given = os.dup(0)
        with open(os.devnull, "rb") as nothing:  # noqa: PTH123
            os.dup2(nothing.fileno(), 0)

        def wait() -> None:
            while os.read(given, 4096):
                pass
            self.should_exit = True

        threading.Thread(target=wait, daemon=True).start()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._triggers.stop()
        if self._host.carrier.live:
            _say(f"Winding down {counted(len(self._host.carrier.live), 'run')}. Ctrl+C again cuts their calls off.")
        await self._host.close(self._grace, lambda: self.force_exit)
        self.force_exit = False
        await super().shutdown(sockets)


def serve(options: Namespace) -> None:
    graphs = Graphs(options.graphs, options.name)
    given = os.environ.pop("STEPWIRE_TOKEN", "").strip()  # A tool has no business with it.
    if not (given.isascii() and given.isprintable()):
        raise UsageError("STEPWIRE_TOKEN should be printable ASCII, because it is sent in a header.")
    _allow_many_connections()
    disable_created_metrics()  # type: ignore[no-untyped-call]
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    with _listener(options.host, options.port) as listener, telemetry_from(options, registry) as observer:
        asyncio.run(_serve(options, graphs, listener, given, registry, observer))


async def _serve(
    options: Namespace,
    graphs: Graphs,
    listener: socket.socket,
    given_token: str,
    registry: CollectorRegistry,
    observer: Telemetry,
) -> None:
    cluster = cluster_for(options.temporal, options.namespace, options.queue)
    if cluster and options.debug:
        raise UsageError("--debug cannot hold runs that are on Temporal. Leave one of the two out.")
    host = Host(graphs, most_runs=options.max_runs, model=options.model, cluster=cluster)
    host.carrier.watchers.append(observer.watch)
    if cluster:
        await cluster.clients()
    else:
        for graph in graphs:
            host.carrier.services(options.model).preflight(graph.program)
        if any(graph.program.conversation_keys or always_needs_store(graph.program) for graph in graphs):
            await open_store().cached("")  # Else a wrong address would show only as requests that fail.
    triggers = Triggers()
    if not options.no_triggers:
        triggers.set_up(host, host.carrier.services(options.model).secrets)
    token = given_token or secrets.token_urlsafe(24)
    app = make_app(
        host,
        registry,
        token=token,
        most_bytes=options.max_body,
        most_upload_bytes=options.max_upload,
        debug=options.debug,
        origins=options.allow_origin,
        triggers=triggers,
    )
    config = uvicorn.Config(
        app,
        http=TimedConnection,
        ws="none",
        proxy_headers=False,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_keep_alive=_IDLE_SECONDS,
        timeout_graceful_shutdown=2,
    )
    gc.freeze()  # The collector need not walk the libraries again and again while requests wait.
    if not cluster:
        warm_up_for((graph.program for graph in graphs), options.model)
    resumed = await host.recover()
    address, port = listener.getsockname()[:2]
    url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
    lines = [f"Serving {', '.join(graph.name for graph in graphs)} at {url}"]
    if not given_token:
        lines.append(f"Token: {token}")
    lines.append(f"Operator's page: {url}/operator{'' if given_token else f'#{token}'}")
    lines += hooks.announcement(triggers, url)
    if resumed:
        lines.append(f"Resumed {counted(resumed, 'unfinished run')}.")
    if not ipaddress.ip_address(address).is_loopback:
        lines.append("Other machines can reach this address, and HTTP shows them the token. Put a TLS proxy in front.")
    _say("\n".join(lines))
    server = _Server(config, host, triggers, options.grace)
    if options.stop_with_input:
        server.stop_with_input()
    triggers.start()
    pruning = asyncio.create_task(Retention(options.keep_for, options.keep_size).keep(host))
    await server.serve([listener])
    pruning.cancel()


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        cause = os.strerror(code) if (code := getattr(error, "errno", None) or 0) > 0 else error
        raise UsageError(f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port.") from None
    # asyncio sets this only on sockets that it made. Without it each response waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Else a studio whose network has gone holds paused runs for many minutes.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, STALLED_SECONDS * 1000)
    return listener


def _allow_many_connections() -> None:
    """A process often starts with room for only 256 or 1,024 open files."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < _OPEN_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _OPEN_FILES else _OPEN_FILES, hard))


def _say(text: str) -> None:
    """On standard output, which leaves standard error to the log."""
    console.show(text)
    console.flush()
