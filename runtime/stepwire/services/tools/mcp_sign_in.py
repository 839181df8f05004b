"""Signing in to an MCP server by OAuth. The SDK does the flow, and keeps and refreshes the tokens.

Only `sign_in` opens a browser. A run uses the tokens that are there, so it never waits for a person by surprise.
"""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcp.client.oauth import FileOAuthStore, OAuthApp, OAuthError, UserAuth, authorize_in_browser

from stepwire.errors import StepwireError, StorageError
from stepwire.home import data_folder
from stepwire.settings import write_keyring
from stepwire.system_keyring import keyring_value

_KEY_ENTRY = "mcp-sign-ins"


async def sign_in(url: str, open_url: Callable[[str], Awaitable[object]] | None = None) -> None:
    """Open the server's sign-in page, by default in the system's browser, and wait until the user is done."""
    await asyncio.to_thread(_make_key)
    try:
        await authorize_in_browser(await _auth(url), open_url=open_url)
    except OAuthError as error:
        raise StepwireError(f"Signing in did not succeed: {error}") from None


async def sign_out(url: str) -> None:
    if auth := await signed_in(url):
        await auth.delete_tokens()


async def signed_in(url: str) -> UserAuth | None:
    """What adds the user's token to requests, if they have signed in to this server."""
    if not _folder().exists():
        return None
    auth = await _auth(url)
    return auth if (await auth.status()).state != "not_authorized" else None


async def _auth(url: str) -> UserAuth:
    store = FileOAuthStore(_folder(), encryption_key=await asyncio.to_thread(partial(keyring_value, _KEY_ENTRY)))
    return OAuthApp("Stepwire", store=store).auth(url, user_id="local")


def _make_key() -> None:
    """Tokens can be too long for a keyring, so it holds their file's key. Without one, the file is only private."""
    if not keyring_value(_KEY_ENTRY):
        with suppress(StorageError):
            write_keyring(_KEY_ENTRY, secrets.token_hex(32), "")


def _folder() -> Path:
    return data_folder() / "sign-ins"
