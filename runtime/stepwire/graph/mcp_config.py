"""Reads the `mcpServers` JSON that a server's README gives for other programs, as a graph's tool sources."""

from __future__ import annotations

import json
import re
import shlex
from typing import NamedTuple

from stepwire.errors import UsageError
from stepwire.values import Json

_COMMENT_OR_LAST_COMMA = re.compile(r'("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/|,(?=\s*[}\]])', re.DOTALL)
_FENCE = re.compile(r"```\w*")
_VARIABLE = re.compile(r"\$\{(?:env:|input:)?([\w-]+)\}")
_PLACEHOLDER = re.compile(r"<[\w -]+>|(?<![\w/-])(?:your|YOUR)[_-][\w-]+")
_CREDENTIAL = re.compile(r"key|token|secret|password|auth", re.IGNORECASE)


class PastedServers(NamedTuple):
    sources: dict[str, dict[str, Json]]
    """Ready for a graph's `tools`."""
    secrets: list[str]
    """Those that the sources now name in place of variables, and of placeholders for keys."""


def pasted_servers(text: str) -> PastedServers:
    """Takes the whole file, or just a server out of it. Raises UsageError."""
    secrets: dict[str, None] = {}

    def secret(name: str) -> str:
        secrets[name := _identifier(name).upper()] = None
        return f"{{{{ secrets.{name} }}}}"

    def filled(value: Json, name: str = "") -> str:
        text = _VARIABLE.sub(lambda found: secret(found[1]), value if isinstance(value, str) else json.dumps(value))
        return _PLACEHOLDER.sub(
            lambda found: secret(name or found[0]) if _CREDENTIAL.search(name + found[0]) else found[0], text
        )

    sources = {}
    for title, server in _servers(_parsed(text)).items():
        name = _identifier(title)
        if url := server.get("url") or server.get("serverUrl") or server.get("httpUrl"):
            headers = {key: filled(value, f"{name}_{key}") for key, value in (server.get("headers") or {}).items()}
            settings = {"url": filled(url), "headers": headers}
        elif isinstance(command := server.get("command"), str) and command.strip():
            command, *args = [command, *server["args"]] if "args" in server else shlex.split(command, posix=False)
            env = {key: filled(value, key) for key, value in (server.get("env") or {}).items()}
            settings = {"command": command, "args": [filled(word) for word in args], "env": env}
        else:
            raise UsageError(f"The server '{title}' has neither a command nor a url.")
        sources[name] = {"mcp": {key: value for key, value in settings.items() if value}}
    return PastedServers(sources, list(secrets))


def _parsed(text: str) -> Json:
    """READMEs show it with comments, and often without the outer braces."""
    text = _FENCE.sub("", text)
    for _ in range(2):  # A comment may stand between a last comma and its bracket.
        text = _COMMENT_OR_LAST_COMMA.sub(lambda found: found[1] or "", text)
    text = text.strip().removesuffix(",")
    try:
        return json.loads(f"{{{text}}}" if text.startswith('"') else text)
    except json.JSONDecodeError as error:
        raise UsageError(f"This is not JSON: {error.msg}, on line {error.lineno}.") from None


def _servers(config: Json) -> dict[str, dict[str, Json]]:
    while isinstance(config, dict) and (key := next(filter(config.get, ("mcpServers", "servers", "mcp")), None)):
        config = config[key]
    if isinstance(config, dict) and any(isinstance(config.get(key), str) for key in ("command", "url")):
        config = {"server": config}
    if not (config and isinstance(config, dict) and all(map(_is_server, config.values()))):
        raise UsageError('This names no MCP server. Paste JSON such as {"mcpServers": {"time": {"command": "…"}}}.')
    return config


def _is_server(server: Json) -> bool:
    kinds = {"args": list, "env": dict, "headers": dict}
    return isinstance(server, dict) and all(isinstance(server.get(key, kind()), kind) for key, kind in kinds.items())


def _identifier(name: str) -> str:
    plain = re.sub(r"\W+", "_", name).strip("_")
    return plain if plain.isidentifier() else f"server_{plain}".rstrip("_")
