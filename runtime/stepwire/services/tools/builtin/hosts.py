"""Which addresses the entries of a graph's `access.hosts` allow.

    shop.test               HTTP on port 80 and HTTPS on port 443
    shop.test:8080          either scheme on that port; `shop.test:*` is every port
    *.shop.test             any host under that domain
    https://shop.test/v1    only that scheme and port, and only /v1 and the paths under it

Entries and addresses are parsed by httpx, which also sends the request, so the two cannot read one differently.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import unquote

import httpx

_DEFAULT_PORTS = {"http": 80, "https": 443}
_ENTRY = re.compile(
    r"(?:(?P<scheme>https?)://)?(?P<subdomains>\*\.)?(?P<site>[^/?#*\s]+?)(?P<any_port>:\*)?(?P<rest>[/?#].*)?",
    re.IGNORECASE,
)
_PARENT_FOLDER = re.compile(r"[/\\]\.\.+[\s\0]*([/\\;?#]|$)")
_MOST_DECODINGS = 4


class _Entry(NamedTuple):
    scheme: str | None
    host: bytes
    subdomains: bool
    port: int | None
    """None is the default port of the address's scheme."""
    any_port: bool
    path: list[str]

    def names_host_of(self, url: httpx.URL) -> bool:
        return _host(url).endswith(b"." + self.host) if self.subdomains else _host(url) == self.host

    def allows(self, url: httpx.URL) -> bool:
        default = _DEFAULT_PORTS[url.scheme]
        port = default if url.port is None else url.port
        return (
            self.names_host_of(url)
            and self.scheme in (None, url.scheme)
            and (self.any_port or port == (self.port or default))
            and (not self.path or (_segments(url)[: len(self.path)] == self.path and not _may_climb(url)))
        )


def refusal(url: httpx.URL, hosts: Sequence[str]) -> str | None:
    """Why the address may not be reached, and what would allow it. None if it is allowed."""
    if url.scheme not in _DEFAULT_PORTS or not url.host:
        return "The address must begin with https:// or http://."
    entries = [entry for entry in map(_parsed, hosts) if entry]
    if any(entry.allows(url) for entry in entries):
        return None
    site = url.netloc.decode()
    place = f"{url.scheme}://{site}{_raw_path(url)}"
    # Where the graph keeps this host to a scheme or a path, the entry to suggest is as narrow.
    narrow = any(entry.names_host_of(url) and (entry.scheme or entry.path) for entry in entries)
    if narrow and _may_climb(url):
        return f"{place} is not allowed. Its path holds an encoded '..', which could lead out of the allowed path."
    present = f"allows only: {', '.join(hosts)}" if hosts else "names no hosts"
    return f'{place} is not allowed. Add "{place if narrow else site}" to the graph\'s access.hosts, which {present}.'


def _parsed(text: str) -> _Entry | None:
    """None for an entry that makes no sense, and so allows nothing."""
    found = _ENTRY.fullmatch(text.strip())
    if found is None:
        return None
    try:
        url = httpx.URL(f"//{found['site']}{found['rest'] or ''}")
    except httpx.InvalidURL:
        return None
    scheme = found["scheme"] and found["scheme"].lower()
    return _Entry(scheme, _host(url), bool(found["subdomains"]), url.port, bool(found["any_port"]), _segments(url))


def _host(url: httpx.URL) -> bytes:
    return url.raw_host.lower().rstrip(b".")


def _raw_path(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0]


def _segments(url: httpx.URL) -> list[str]:
    """Split before decoding, so that an encoded slash stays inside its segment."""
    return [unquote(segment) for segment in _raw_path(url).rstrip("/").split("/")[1:]]


def _may_climb(url: httpx.URL) -> bool:
    """Whether a server could read `..` in the path. httpx resolves a plain one, but not `%2e%2e`, `..%2f` or `..;`."""
    path = _raw_path(url)
    for _ in range(_MOST_DECODINGS):  # Each proxy on the way may decode it once.
        path = unquote(path)
    return path != unquote(path) or bool(_PARENT_FOLDER.search(path))
