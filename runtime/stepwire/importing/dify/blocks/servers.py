"""MCP servers, and the hosts that a flow reaches."""

from __future__ import annotations

import ipaddress
import re

from stepwire.graph.editing.tool_setup import host_of
from stepwire.graph.settings import inserting
from stepwire.importing.dify.fields import Fields, Unsupported, typed
from stepwire.importing.dify.flow import REFERENCE
from stepwire.importing.dify.site import Site
from stepwire.values import Json, as_text
from stepwire.values.updates import numbered_name

_BLANKED = re.compile(r"\*\*\*|xxx|=$|=&|your[_-]|<\w", re.IGNORECASE)
"""How people leave their key out of an address that they share."""


def with_constants(site: Site, text: str, *, as_template: bool = False) -> str:
    """With the values of the flow's environment variables put in; as a template, secrets go by their names."""

    def filled(found: re.Match[str]) -> str:
        if not found[1].startswith("env.") or not (value := site.draft.variables.get(tuple(found[1].split(".")))):
            return found[0]
        if value.is_secret:
            return (
                inserting(value.code)
                if as_template
                else site.draft.keys.values[value.code.partition(".")[2]] or found[0]
            )
        return as_text(site.draft.main.state[value.code]["default"])

    return REFERENCE.sub(filled, text)


def allow_host(site: Site, address: str) -> None:
    """`address` is Dify's text."""
    host = host_of(with_constants(site, address)).lower()
    if not re.fullmatch(r"[\w.-]+(:\d+)?", host):
        allow_any_host(site)
    elif host not in site.draft.hosts and not _is_private(host):
        site.draft.hosts.append(host)
    elif host not in site.draft.hosts:
        # A stranger's file does not get to open this machine or its network.
        cure = "Start that server or change the address, and add its host to the graph's access."
        site.lacks("server", f"It calls {host}, on the network where Dify ran. {cure}")


def allow_any_host(site: Site) -> None:
    if "*" not in site.draft.hosts:
        site.draft.hosts.append("*")
    site.differs_everywhere(
        "An address is known only in the run, so the graph may reach any public host, and no private one."
    )


def _is_private(host: str) -> bool:
    name = host.partition(":")[0].rstrip(".")
    try:
        return not ipaddress.ip_address(name).is_global
    except ValueError:
        is_number = not re.search(r"\.(?!0x)[^\W\d][\w-]*$", name)
        return is_number or name.endswith((".internal", ".local", ".localhost", ".lan"))


def servers_in(site: Site, setting: Json) -> list[str]:
    """Declares the servers of an agent's setting, which is an address or a JSON object of them. Gives their names."""
    if isinstance(setting, str) and not re.match(r"\s*\{(?!\{)", setting):
        return [_server(site, "", Fields({"url": address})) for address in setting.split()]
    listed = Fields(typed(setting, "object")).raw
    return [_server(site, name, Fields(one)) for name, one in Fields(listed.get("mcpServers") or listed).raw.items()]


def _server(site: Site, name: str, settings: Fields) -> str:
    address = settings.text("url")
    if not address or REFERENCE.search(with_constants(site, address, as_template=True)):
        raise Unsupported(
            "Its MCP server has no fixed address. Add the server to the graph's tools, and use an LLM node."
        )
    server: dict[str, Json] = {"url": with_constants(site, address, as_template=True)}
    if headers := settings.part("headers").raw:
        server["headers"] = {
            key: with_constants(site, as_text(text), as_template=True) for key, text in headers.items()
        }
    if _BLANKED.search(address):
        site.lacks("server", "The address of its MCP server is incomplete. Complete it in the graph's tools.")
    host = host_of(with_constants(site, address))
    return _declare(site, name or host.removeprefix("mcp.").split(".")[0], server)


def server_elsewhere(site: Site, name: str) -> str:
    """For a server that was set up in Dify, outside the flow."""
    draft, source = site.draft, _source_name(name)
    if "mcp" not in draft.tools.get(source, {}):
        secret = draft.keys.secret_for(f"{source} url")
        source = _declare(site, name, {"url": inserting(f"secrets.{secret}")})
        site.lacks("server", f"The file lacks the address of the MCP server {name}. Give it as the secret {secret}.")
    return source


def _declare(site: Site, name: str, server: dict[str, Json]) -> str:
    draft = site.draft
    if known := next((source for source, settings in draft.tools.items() if settings == {"mcp": server}), None):
        return known
    source = numbered_name(_source_name(name), draft.tools)
    draft.tools[source], draft.server_users[source] = {"mcp": server}, site.id
    return source


def _source_name(name: str) -> str:
    """Models take only ASCII in the names of tools."""
    wanted = "_".join(re.findall(r"[a-z0-9]+", name.lower()))[:24]
    return wanted if wanted.isidentifier() else "server"
