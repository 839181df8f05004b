"""Who may deliver to a webhook, and which deliveries are one event.

A sender proves that it knows the trigger's secret in one of three ways:

    GitHub's            X-Hub-Signature-256: sha256=HEX, an HMAC of the body
    Standard Webhooks   webhook-signature: v1,BASE64, an HMAC of webhook-id, webhook-timestamp and the body
    the secret itself   as a bearer token, as the password of Basic authentication, or in a header of its own
"""

from __future__ import annotations

import hashlib
import hmac
import re
import time
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress

from stepwire.errors import Failure, StepwireError, UsageError
from stepwire.graph.templates import MISSING, render
from stepwire.graph.triggers import Webhook
from stepwire.runs.triggers.bodies import body_value
from stepwire.runs.triggers.inputs import Event, as_id
from stepwire.runs.triggers.source import Fired, Source

TOLERANCE_SECONDS = 300
"""How far a signed timestamp may be from this machine's clock."""

_SECRET_HEADERS = ("x-webhook-secret", "x-gitlab-token", "x-telegram-bot-api-secret-token")
_ID_HEADERS = (
    *("webhook-id", "svix-id", "x-github-delivery", "x-gitea-delivery"),
    *("idempotency-key", "x-gitlab-event-uuid"),
)
_CREDENTIAL = re.compile("signature|hmac|auth|token|secret|cookie|password|api-?key|jwt")


class Unproven(StepwireError):
    """The sender has not shown that it knows the secret."""

    def __init__(self, reason: str = "") -> None:
        how = "X-Hub-Signature-256, or Standard Webhooks' headers; or send the secret itself in X-Webhook-Secret"
        super().__init__(reason or f"The address or the signature is wrong. Sign the body with the secret, in {how}.")


def verify(secret: str, headers: Mapping[str, str], body: bytes) -> None:
    """`headers` have their names in lower case, and their bytes read as Latin-1. Raises Unproven."""
    key = secret.strip().encode()
    if signature := headers.get("x-hub-signature-256"):
        if not _same(signature.lower(), b"sha256=" + hmac.new(key, body, "sha256").hexdigest().encode()):
            raise Unproven
    elif prefix := next((one for one in ("webhook", "svix") if f"{one}-signature" in headers), None):
        _verify_standard(key, headers, prefix, body)
    elif not any(_same(sent, key) for sent in _secrets_sent(headers)):
        raise Unproven


def _verify_standard(secret: bytes, headers: Mapping[str, str], prefix: str, body: bytes) -> None:
    event_id, timestamp, signatures = (headers.get(f"{prefix}-{part}", "") for part in ("id", "timestamp", "signature"))
    keys = [secret]  # Some senders sign with the secret as it was typed.
    encoded = secret.removeprefix(b"whsec_")
    with suppress(ValueError):
        # Decoding skips what is not base64, as the senders' libraries do. Too little may be left to be a key.
        if len(decoded := b64decode(encoded + b"==")) >= len(encoded) // 2:
            keys.append(decoded)
    signed = f"{event_id}.{timestamp}.".encode("latin-1") + body
    expected = [b"v1," + b64encode(hmac.digest(key, signed, "sha256")) for key in keys if key]
    if not event_id or not any(_same(sent, one) for sent in signatures.split() for one in expected):
        raise Unproven
    if not re.fullmatch("[0-9]{1,15}", timestamp) or abs(time.time() - int(timestamp)) > TOLERANCE_SECONDS:
        raise Unproven(f"The timestamp should be within {TOLERANCE_SECONDS} seconds of the server's clock.")


def _secrets_sent(headers: Mapping[str, str]) -> Iterator[str]:
    yield from (headers[name] for name in _SECRET_HEADERS if name in headers)
    scheme, _, credential = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        yield credential
    elif scheme.lower() == "basic":
        with suppress(ValueError):
            yield b64decode(credential).decode("latin-1").partition(":")[2]


def _same(sent: str, expected: bytes) -> bool:
    return bool(expected) and hmac.compare_digest(sent.encode("latin-1").strip(), expected)


async def deliver(source: Source, headers: Mapping[str, str], body: bytes) -> Fired:
    """Raises Unproven, UnfitEvent, or an error after which the sender should try again."""
    webhook = source.trigger.webhook
    assert webhook
    verify(source.secrets.value(webhook.secret), headers, body)
    if headers.get("x-github-event") == "ping" or "webhook-challenge" in headers:  # These only test the address.
        return Fired(None)
    shown = {name: text for name, text in headers.items() if not _CREDENTIAL.search(name)}
    event: Event = {"body": body.decode(errors="replace"), "headers": shown}
    digest = hashlib.sha256(body).hexdigest()
    try:
        event["body"] = body_value(body, headers.get("content-type", ""))
        stated = _stated_id(webhook, event, headers)
    except UsageError as error:
        raise source.refuse(f"body {digest}", str(error), event) from None
    if stated is None:
        # One address may be sent the same body for different events, such as a comment's creation and its deletion.
        kind = " ".join(text for name, text in sorted(shown.items()) if name.endswith(("-event", "-topic")))
        return await source.fire(_id_by_body(source, f"{digest} {kind}", webhook.repeat_window), event)
    return await source.fire(f"id {hashlib.sha256(stated.encode()).hexdigest()}", event)


def _stated_id(webhook: Webhook, event: Event, headers: Mapping[str, str]) -> str | None:
    if not webhook.id:
        return next(filter(None, map(headers.get, _ID_HEADERS)), None)
    try:
        return as_id("The event's id", render(webhook.id, lambda name: event.get(name, MISSING)))
    except Failure as failure:
        raise UsageError(f"The event's id cannot be filled. {failure.message}") from None


def _id_by_body(source: Source, digest: str, window: float) -> str:
    """Time is cut into windows. A body is one event within its own, and within the next until a window has passed."""
    if not window:
        return f"body {digest} at {time.time_ns()}"
    now = time.time()
    earlier, current = (f"body {digest} in {int(now // window) - back}" for back in (1, 0))
    began = source.began(earlier)
    return earlier if began is not None and now - began < window else current
