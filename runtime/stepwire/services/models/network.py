"""Connections to providers: shared by the runs of an event loop, through the user's proxy, trusting their company."""

from __future__ import annotations

import asyncio
import os
import ssl
from collections.abc import AsyncGenerator
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from stepwire.errors import Failure

_TRUST_VARIABLES = ("SSL_VERIFY", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "SSL_CERT_DIR", "SSL_CERTIFICATE")
_PROXY_VARIABLES = ("https_proxy", "http_proxy", "all_proxy", "no_proxy")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_READ_BUFFER = 1 << 20

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, object]] = {}


async def session() -> aiohttp.ClientSession:
    """It outlives a run, so that the next need not shake hands again."""
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        lifetime = _session_of(loop)
        _sessions[loop] = await anext(lifetime), lifetime
    return _sessions[loop][0]


async def _session_of(loop: asyncio.AbstractEventLoop) -> AsyncGenerator[aiohttp.ClientSession]:
    """A generator, because a loop that is ending closes its generators, and offers no other hook."""
    try:
        # Stepwire itself queues calls and measures silence.
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=_READ_BUFFER,
        ) as opened:
            yield opened
    finally:
        del _sessions[loop]


def proxy_for(url: str) -> str | None:
    """From the usual variables, or else the system's settings."""
    variables = [name for lower in _PROXY_VARIABLES for name in (lower, lower.upper())]
    return _proxy(url, tuple(map(os.environ.get, variables)))


@lru_cache(maxsize=64)
def _proxy(url: str, _variables: tuple[str | None, ...]) -> str | None:
    address, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or address.hostname in _LOOPBACK or proxy_bypass(address.netloc):
        return None
    if proxy.startswith("socks"):
        raise Failure("model", "Models cannot be reached through a SOCKS proxy. Set HTTPS_PROXY to an HTTP proxy.")
    return proxy if "://" in proxy else f"http://{proxy}"


def trust_for(url: str) -> ssl.SSLContext | bool:
    """Which certificates to accept, by the variables that LiteLLM reads."""
    return _trust(*(os.environ.get(name, "") for name in _TRUST_VARIABLES)) if url.startswith("https") else True


@lru_cache(maxsize=4)
def _trust(verify: str, bundle: str, other_bundle: str, folder: str, own_certificate: str) -> ssl.SSLContext | bool:
    import certifi
    import truststore

    if verify.lower() == "false":
        return False
    bundle = verify if verify and Path(verify).is_file() else bundle or other_bundle
    try:
        if bundle or folder:
            context = ssl.create_default_context(cafile=bundle or None, capath=folder or None)
        else:
            context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # A company puts its certificate in the system's.
            context.load_verify_locations(certifi.where())
        if own_certificate:
            context.load_cert_chain(own_certificate)
    except OSError as error:
        files = ", ".join(filter(None, [bundle, folder, own_certificate]))
        raise Failure("model", f"Cannot read the certificates in {files}: {error.strerror or error}.") from None
    return context
