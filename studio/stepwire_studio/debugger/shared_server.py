"""A `stepwire serve` that the studio starts for one graph. It stops by itself if the studio dies."""

from __future__ import annotations

import asyncio
import os
import re
import secrets
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import httpx
from PySide6.QtNetwork import QAbstractSocket, QNetworkInterface

from stepwire.child_process import python_command
from stepwire.errors import StepwireError

LINK_NAME = "Shared from the studio"

_LOOPBACK, _EVERY_ADDRESS = "127.0.0.1", "0.0.0.0"
_POLL_SECONDS = 0.05
_SERVING = re.compile(r"^Serving .* at http://\S+:(\d+)$", re.MULTILINE)


class Choices(NamedTuple):
    network: bool = False
    """Whether other machines can reach it."""
    triggers: bool = False
    breakpoints: bool = False


class SharedServer:
    def __init__(self, graph: Path, choices: Choices, port: int) -> None:
        """It takes another port if this one is in use."""
        self.choices, self.token, self.port, self._path = choices, secrets.token_urlsafe(24), port, ""
        self.left_out = 0
        """How many files were in its watched folders before the first start, and get no run."""
        self._host = network_address() if choices.network else _LOOPBACK
        listen_at = _EVERY_ADDRESS if choices.network else _LOOPBACK
        options = ["--host", listen_at, "--port", str(port if _is_free(listen_at, port) else 0), "--stop-with-input"]
        options += ["--no-triggers"] * (not choices.triggers) + ["--debug"] * choices.breakpoints
        # A file, since a pipe that nobody reads would stop the server once it is full.
        self._folder = tempfile.TemporaryDirectory(prefix="stepwire-share-", ignore_cleanup_errors=True)
        self._log = Path(self._folder.name, "log")
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(
                python_command("stepwire", "serve", str(graph), *options),
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env=os.environ | {"STEPWIRE_TOKEN": self.token, "STEPWIRE_TEMPORAL": ""},
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    @property
    def own_url(self) -> str:
        """For this machine. The token is never sent over the network."""
        return f"http://{_LOOPBACK}:{self.port}"

    @property
    def url(self) -> str:
        return f"http://{self._host}:{self.port}"

    @property
    def link(self) -> str:
        return self.url + self._path

    @property
    def operators_page(self) -> str:
        return f"{self.own_url}/operator#{quote(self.token, safe='')}"

    @property
    def printed(self) -> str:
        return self._log.read_text(encoding="utf-8", errors="replace")

    async def ready(self) -> None:
        """Wait until it serves and has a link, or raise the reason that it does not."""
        while not (serving := _SERVING.search(self.printed)):
            if self.process.poll() is not None:
                raise StepwireError(self.printed.strip().removeprefix("error: ")[-1000:] or "Its server ended at once.")
            await asyncio.sleep(_POLL_SECONDS)
        self.port = int(serving[1])
        headers = {"Authorization": f"Bearer {self.token}"}
        try:
            async with httpx.AsyncClient(base_url=self.own_url, headers=headers, timeout=60, trust_env=False) as http:
                # The same link as last time, so that a colleague's bookmark and conversation still work.
                links = (await http.get("/links")).raise_for_status().json()["links"]
                link = next((one for one in links if one["name"] == LINK_NAME), None)
                link = link or (await http.post("/links", json={"name": LINK_NAME})).raise_for_status().json()
                triggers = (await http.get("/triggers")).raise_for_status().json()["triggers"]
        except httpx.HTTPError as error:
            raise StepwireError(f"Its server made no link: {error}") from None
        self._path, self.left_out = link["path"], sum(trigger.get("left_out", 0) for trigger in triggers)

    def stop(self) -> None:
        """It winds down its runs, which go on when the graph is next shared or served."""
        assert self.process.stdin
        self.process.stdin.close()

    async def stopped(self) -> None:
        while self.process.poll() is None:
            await asyncio.sleep(_POLL_SECONDS)
        self._folder.cleanup()


def network_address() -> str:
    """This machine's address on its network. A cable or Wi-Fi goes before a VPN, and those before a container's."""
    kinds, flags = QNetworkInterface.InterfaceType, QNetworkInterface.InterfaceFlag
    running = [one for one in QNetworkInterface.allInterfaces() if one.flags() & flags.IsRunning]
    running.sort(key=lambda one: (_is_virtual(one), one.type() not in (kinds.Ethernet, kinds.Wifi)))
    for address in (entry.ip() for interface in running for entry in interface.addressEntries()):
        if address.protocol() == QAbstractSocket.NetworkLayerProtocol.IPv4Protocol and address.isGlobal():
            return address.toString()
    raise StepwireError("This computer is on no network. Connect it, or share with this computer only.")


def _is_virtual(interface: QNetworkInterface) -> bool:
    return interface.humanReadableName().startswith(("docker", "br-", "virbr", "vmnet", "vEthernet", "VirtualBox"))


def _is_free(address: str, port: int) -> bool:
    try:
        socket.create_server((address, port)).close()
    except OSError:
        return False
    return True
