"""Which addresses the entries of a graph's `access.hosts` allow.

    shop.test               HTTP on port 80 and HTTPS on port 443
    shop.test:8080          either scheme on that port; `shop.test:*` is every port
    *.shop.test             any host under that domain
    https://shop.test/v1    only that scheme and port, and only /v1 and the paths under it
    *                       any host whose addresses are all public; `*:8080` and `*:*` allow other ports

Entries and addresses are parsed by httpx, which also sends the request, so the two cannot read one differently.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from ipaddress import IPv6Address, ip_address, ip_network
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
_ANY_PUBLIC_HOST = re.compile(r"\*(?::(?P<port>\d+|\*))?")
_GLOBAL_UNICAST, _NAT64 = ip_network("2000::/3"), ip_network("64:ff9b::/96")
_SPECIAL = [ip_network(network) for network in ("192.0.0.0/24", "168.63.129.16/32")]
"""Not public, though Python takes them for that. The second is a cloud's service for its own machines."""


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
    """Why the address may not be reached, and what would allow it. None if it is allowed.

    One that is allowed but not `is_named` must also prove public once its host is looked up.
    """
    if url.scheme not in _DEFAULT_PORTS or not url.host:
        return "The address must begin with https:// or http://."
    if is_named(url, hosts):
        return None
    if any(_allows_if_public(entry, url) for entry in hosts):
        return not_public(url) if _is_plainly_private(url.host) else None
    entries = [entry for entry in map(_parsed, hosts) if entry]
    site = url.netloc.decode()
    place = f"{url.scheme}://{site}{_raw_path(url)}"
    # Where the graph keeps this host to a scheme or a path, the entry to suggest is as narrow.
    narrow = any(entry.names_host_of(url) and (entry.scheme or entry.path) for entry in entries)
    if narrow and _may_climb(url):
        return f"{place} is not allowed. Its path holds an encoded '..', which could lead out of the allowed path."
    present = f"allows only: {', '.join(hosts)}" if hosts else "names no hosts"
    return f'{place} is not allowed. Add "{place if narrow else site}" to the graph\'s access.hosts, which {present}.'


def is_named(url: httpx.URL, hosts: Sequence[str]) -> bool:
    """Whether an entry other than `*` allows the address, in which case it may be a private one."""
    return any(entry.allows(url) for entry in map(_parsed, hosts) if entry)


def is_public(text: str) -> bool:
    """Whether an IP address is on the internet: not loopback, private, link-local or otherwise special."""
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        nat64 = ip_address(int(address) & 0xFFFF_FFFF) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or nat64:
            return is_public(str(inner))
        return address in _GLOBAL_UNICAST and address.is_global
    return address.is_global and not address.is_multicast and not any(address in network for network in _SPECIAL)


def not_public(url: httpx.URL) -> str:
    remedy = f'To reach it, add "{url.netloc.decode()}" to the graph\'s access.hosts.'
    return f'{url.host} is on this machine or a private network, which "*" does not allow. {remedy}'


def _allows_if_public(entry: str, url: httpx.URL) -> bool:
    found, default = _ANY_PUBLIC_HOST.fullmatch(entry.strip()), _DEFAULT_PORTS[url.scheme]
    port = default if url.port is None else url.port
    return found is not None and (found["port"] == "*" or int(found["port"] or default) == port)


def _is_plainly_private(host: str) -> bool:
    try:
        return not is_public(host)
    except ValueError:
        return f".{host}".rstrip(".").endswith(".localhost")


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
