"""Reading what a user types to give a graph tools: a server's command or address, or a host to allow."""

import os
import re
import shlex
from pathlib import PurePath
from urllib.parse import urlsplit

from stepwire.values import Json
from stepwire.values.updates import EditError


def server_from(text: str) -> tuple[str, dict[str, Json]]:
    """A name for an MCP server, and its settings, from its command line or its address."""
    try:
        if text.startswith(("http://", "https://")):
            server: dict[str, Json] = {"url": text}
            wanted = (urlsplit(text).hostname or "").removeprefix("mcp.").partition(".")[0]
        else:
            command, *args = shlex.split(text.replace("\\", "\\\\") if os.name == "nt" else text)
            server = {"command": command} | ({"args": args} if args else {})
            program = next((word for word in (command, *args) if "server" in word or "mcp" in word), command)
            wanted = re.sub(r"mcp[-_]?|server[-_]?", "", PurePath(program).stem).strip("-_")
    except ValueError as error:
        raise EditError(f"“{text}” cannot be read as a command or an address: {error}.") from None
    return wanted or "server", server


def host_of(address: object) -> str:
    """The host and port of an address. Empty if a template decides them."""
    found = re.match(r"\s*(?:\w+://)?([^/?#\s]*)", address) if isinstance(address, str) else None
    return found[1].rpartition("@")[2] if found and "{" not in found[1] else ""
