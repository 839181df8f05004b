"""What a provider's errors and endings mean: what to tell the user, and whether another attempt may help."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from stepwire.errors import Failure
from stepwire.services.models.endpoints import NO_KEY, Endpoint
from stepwire.values import Json, as_text

_GOOD_ENDINGS = {
    *("stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed"),
    *("finish", "endoftext", "stop_criteria_met"),
    *("tool_calls", "tool_call", "tool_use", "function_call"),
}
"""In lower case, as every provider's are compared. Any other ending is a bad one."""
_TOO_LONG = {"length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"}
_WITHHELD = re.compile(r"content_filter|safety|recitation|blocklist|prohibited|spii|guardrail|sensitive|toxic")
_FAULT = re.compile(r"malformed|unexpected|missing|error|refusal")

_LONGEST_MESSAGE = 1000
_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|too many (input )?tokens|maximum prompt length"
    r"|input token count.{0,40}exceeds|reduce the length of the messages",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|(invalid|incorrect|valid) api[_ ]key", re.IGNORECASE)
_NO_CREDIT = re.compile(r"[Ii]nsufficient[_ ](quota|[Bb]alance|credit)|PerDay|limit: 0\b")
_LONGEST_DAILY_WAIT = 60
"""Seconds. A daily limit that refills bit by bit is waited for, if the next bit is near."""
_DELAY = re.compile(r'(?:"retryDelay": ?"|(?:try again|retry) (?:in|after) )((?:[\d.]+ ?(?:ms|h|m|s))+)', re.IGNORECASE)
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_STATUS_OF_TYPE = {
    "insufficient_quota": 429,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "invalid_request_error": 400,
}


def ending_after(earlier: str | None, later: str | None) -> str | None:
    """A reply may report several endings. The last counts, but a good one never hides a fault."""
    return earlier if not later or (later.lower() in _GOOD_ENDINGS and is_fault(earlier or "")) else later


def is_fault(ending: str) -> bool:
    word = ending.lower()
    return word in _TOO_LONG or bool(_WITHHELD.search(word) or _FAULT.search(word))


def bad_ending(name: str, ending: str | None, refusal: str) -> Failure | None:
    """`ending` is the provider's own word for why the reply ended."""
    word = (ending or "").lower()
    if refusal or word == "refusal":
        return Failure("model", f"{name} refused to answer" + (f": {refusal[:_LONGEST_MESSAGE]}" if refusal else "."))
    if word in _GOOD_ENDINGS:
        return None
    if word in _TOO_LONG:
        message = f"The reply of {name} was cut off by the token limit. Raise max_tokens, or ask for less."
        return Failure("model", message, truncated=True)
    if _WITHHELD.search(word):
        return Failure("model", f"The provider of {name} withheld the reply under its content policy ({ending}).")
    return broke_off(name, ending or "")


def broke_off(name: str, reason: str = "") -> Failure:
    return Failure("model", f"{name} broke off its reply{f' ({reason})' if reason else ''}.", passing=True)


def unreachable(name: str) -> Failure:
    message = f"Cannot reach {name}. Check the network, and that its server is running at the endpoint given."
    return Failure("model", message, passing=True)


def key_failure(endpoint: Endpoint, fault: str) -> Failure:
    profile, owner = endpoint.profile, endpoint.provider if endpoint.name == endpoint.profile.model else endpoint.name
    variable = profile.key_variable or (not profile.api_base and f"{endpoint.provider.upper()}_API_KEY")
    remedy = f"Set {variable}" if variable else "Give the profile a key_variable"
    remedy += f", or store a key in the studio's settings or with `stepwire key {owner}`."
    return Failure("model", f"{endpoint.name} {fault}. {remedy}", status=401)


def stream_failure(endpoint: Endpoint, key: str | None, error: Json) -> Failure:
    """For an error that comes inside a stream, long after the status 200."""
    fields = error if isinstance(error, dict) else {}
    code = str(fields.get("code") or fields.get("status_code"))
    named = _STATUS_OF_TYPE.get(code) or _STATUS_OF_TYPE.get(str(fields.get("type")))
    status = int(code) if re.fullmatch(r"[45]\d\d", code) else named
    if code == "tool_use_failed":  # Groq's word for a malformed call, which the next attempt seldom repeats.
        status = None
    return provider_failure(endpoint, key, status, as_text({"error": error}), {})


def provider_failure(
    endpoint: Endpoint, key: str | None, status: int | None, body: str, headers: Mapping[str, str]
) -> Failure:
    """For an error reply."""
    name, said = endpoint.name, _said(body) or f"HTTP status {status}"
    said = (said.replace(key, "[hidden]") if key and len(key) > 3 else said)[:_LONGEST_MESSAGE]
    if status == 401 or (status in (400, 403) and _BAD_KEY.search(body)):
        return key_failure(endpoint, f"refused the key ({said})" if key and key != NO_KEY else "needs a key")
    too_long = status in (None, 400, 413, 422, 500) and (_OVERFLOW.search(said) or "context_length_exceeded" in body)
    # A request for more tokens than a whole minute allows is refused however long it waits.
    if too_long or said.startswith("Request too large"):
        remedy = " (a profile's context_tokens sets that)" * endpoint.provider.startswith("ollama")
        return Failure("model", f"{name}: {said}{remedy}", overflow=True)
    delay = _delay(headers, body)
    passing = status is None or status == 408 or status >= 500 or (status == 429 and not _is_used_up(body, delay))
    return Failure("model", f"{name}: {said}", passing=passing, retry_after=delay, status=status)


def _is_used_up(body: str, delay: float | None) -> bool:
    """Whether a 429 is for an empty account or the day's quota, and not for going too fast."""
    if re.search(r"per[ -]day", body):
        return delay is None or delay > _LONGEST_DAILY_WAIT
    # Gemini words a limit for the minute as OpenAI words an empty account.
    as_openai = "exceeded your current quota" in body and "RESOURCE_EXHAUSTED" not in body and delay is None
    return as_openai or bool(_NO_CREDIT.search(body))


def _said(body: str) -> str:
    try:
        return _message_in(json.loads(body))
    except (ValueError, RecursionError):
        return " ".join(re.sub(r"<[^<>]*>", " ", body[: 10 * _LONGEST_MESSAGE]).split())  # A proxy's page, perhaps.


def _message_in(error: Json) -> str:
    if isinstance(error, list) and len(error) == 1:  # Gemini's compatible endpoint.
        return _message_in(error[0])
    if not isinstance(error, dict):
        return as_text(error).strip()
    if "loc" in error:  # A field that failed the server's validation, which it quotes whole.
        return f"{'.'.join(map(str, error['loc']))}: {error.get('msg')}"
    inner = next((error[field] for field in ("error", "message", "detail") if error.get(field)), None)
    said = as_text(error) if inner is None else _message_in(inner)
    if isinstance(parameter := error.get("param"), str) and parameter not in said:
        said = f"{parameter}: {said}"
    # OpenRouter's own message is only "Provider returned error".
    upstream = metadata.get("raw") if isinstance(metadata := error.get("metadata"), dict) else None
    return f"{said}: {_said(as_text(upstream))}" if upstream else said


def _delay(headers: Mapping[str, str], body: str) -> float | None:
    """The seconds after which the provider says to try again."""
    with suppress(KeyError, ValueError):
        return _seconds(headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return _seconds(headers["retry-after"])
    with suppress(KeyError, ValueError):
        return max(parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(), 0)
    with suppress(ValueError):
        spans = [re.findall(r"([\d.]+) ?(ms|h|m|s)", span.lower()) for span in _DELAY.findall(body)]
        return max(sum(float(amount) * _SECONDS_IN[unit] for amount, unit in span) for span in spans)
    return None


def _seconds(text: str) -> float:
    if not re.fullmatch(r"\d+(\.\d+)?", text):
        raise ValueError(text)
    return float(text)
