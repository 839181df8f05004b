"""The route through LiteLLM: for protocols other than chat completions, and for programs that have hooked into it."""

from __future__ import annotations

import asyncio
import atexit
import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import aclosing, suppress
from functools import lru_cache
from importlib.metadata import distribution
from pathlib import Path
from threading import Thread, current_thread
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from stepwire.errors import Failure, suggestion
from stepwire.services.models.background import Preparation, Report
from stepwire.services.models.endpoints import Endpoint, Keys
from stepwire.services.models.event_stream import EventStream
from stepwire.services.models.failures import broke_off, key_failure, provider_failure, unreachable
from stepwire.services.models.fetch import cached
from stepwire.services.models.prices import counts, priced
from stepwire.services.models.reply import MAX_REPLY_CHARACTERS, Chunk, Take
from stepwire.services.models.shared_loop import relay, submit
from stepwire.services.secrets import Secrets
from stepwire.services.service import Attempt
from stepwire.settings import Profile, load_settings
from stepwire.values import Json

if TYPE_CHECKING:
    from stepwire.services.models.wire_tap import Tap

_HOOKS = (
    *("callbacks", "input_callback", "success_callback", "failure_callback"),
    *("_async_input_callback", "_async_success_callback", "_async_failure_callback"),
    *("cache", "aclient_session", "api_base", "api_key", "headers", "model_alias_map", "ssl_certificate"),
)
"""What a program may set on the `litellm` module, expecting it to apply to every call."""
_OWN_PARAMETERS = {
    *("mock_response", "metadata", "base_model", "custom_llm_provider", "api_base", "base_url", "api_version"),
    *("azure_ad_token", "organization", "headers", "ssl_verify", "timeout", "num_retries", "caching", "drop_params"),
    *("additional_drop_params", "allowed_openai_params", "cache_control_injection_points"),
}
"""Parameters that are for LiteLLM itself, and not for the provider."""
_LONGEST_WAIT = 86_400  # Stepwire measures silence itself.
_NOISE = re.compile(r"^(litellm\.\w+: |\w+(Error|Exception)( -|:) |Error code: \d+ - )+")


def _import(report: Report) -> Any:
    report("Loading the model library", 0, 0)
    # Otherwise it goes online, and reads any .env file that it finds.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    if sys.platform == "win32" and "CUSTOM_TIKTOKEN_CACHE_DIR" not in os.environ:
        os.environ["CUSTOM_TIKTOKEN_CACHE_DIR"] = str(cached("tiktoken", _copy_vocabularies, report))
    atexit.register(_abandon_import, current_thread())
    import litellm

    from stepwire.services.models import wire_tap

    wire_tap.install()
    litellm.disable_hf_tokenizer_download = litellm.suppress_debug_info = litellm.modify_params = True
    # At its default, a long row of zeros fails a reply.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = MAX_REPLY_CHARACTERS  # type: ignore[attr-defined]
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # Its errors quote providers, who quote keys.
    return litellm


def _copy_vocabularies(folder: Path, _: Path) -> None:
    """In LiteLLM's wheel for Windows they have CR LF. That fails their checksums, so tiktoken would download them."""
    for file in distribution("litellm").files or ():
        if file.parent.name == "tokenizers" and re.fullmatch(r"[0-9a-f]{40}", file.name):
            with suppress(FileNotFoundError):  # tiktoken deletes one that has failed.
                (folder / file.name).write_bytes(file.read_binary().replace(b"\r\n", b"\n"))


def _abandon_import(importing: Thread) -> None:
    """Python aborts if it ends while a thread is inside a native library, so the import ends between two modules."""

    def refuse(name: str, *_: object) -> None:
        if current_thread() is importing and name.startswith(("litellm.", "openai.")):
            raise SystemExit

    if importing.is_alive():
        sys.meta_path.insert(0, SimpleNamespace(find_spec=refuse))
        importing.join()


LITELLM = Preparation(_import)


def needs_litellm(endpoint: Endpoint) -> bool:
    """Whether any call to it takes this route."""
    if endpoint.embedded:
        return False
    module = getattr(sys.modules.get("litellm"), "__dict__", {})
    # LiteLLM adds the callback "cache" by itself, when it loads its code for Gemini.
    hooks = [hook for name in _HOOKS if (hook := module.get(name)) and hook != ["cache"]]
    hooked = bool(hooks) or module.get("ssl_verify", True) is not True
    return hooked or not endpoint.speaks_chat or not _OWN_PARAMETERS.isdisjoint(endpoint.profile.parameters)


@lru_cache(maxsize=64)
def translated_parameters(model: str) -> frozenset[str] | None:
    """Those that LiteLLM passes on to the model, if it knows. It drops the others without a word."""
    try:
        known = LITELLM.start().result().get_supported_openai_params(model)
    except Exception:  # For a name that it cannot place, which the call itself reports.
        return None
    return frozenset([*known, "top_k", "stream_options"]) if known else None


async def stream_translated(endpoint: Endpoint, key: str | None, body: dict[str, Json], take: Take) -> None:
    """`LITELLM` must be ready."""
    from stepwire.services.models.wire_tap import Tap, listening

    litellm, options = LITELLM.start().result(), _connection(endpoint, key) | {"drop_params": True}
    if endpoint.provider.startswith("ollama"):
        # Otherwise Ollama drops whatever does not fit its context, and says nothing.
        options["extra_body"] = {"truncate": False, "shift": False} | body.get("extra_body", {})
        options |= {"num_ctx": endpoint.profile.context_tokens} if endpoint.profile.context_tokens else {}

    async def read(hand_over: Callable[[list[Chunk]], None]) -> None:
        events = EventStream(endpoint.name)

        def as_sent() -> bool:
            """A reply that needs no translation is read as it came, since LiteLLM drops some of its fields."""
            return endpoint.speaks_chat and tap.status == 200 and tap.path.endswith("/chat/completions")

        tap = Tap(lambda piece: hand_over(events.feed(piece) if as_sent() else []))
        listening.set(tap)
        try:
            async with aclosing(await litellm.acompletion(**body | options)) as stream:
                async for chunk in stream:
                    tap.streaming = True
                    if not as_sent():
                        hand_over([_as_chunk(chunk)])
        except Failure:
            raise
        except Exception as error:
            if not as_sent():
                raise _failure(error, endpoint, key, tap) from None
        if as_sent():
            hand_over(events.end())
        elif refusal := tap.refusal():
            hand_over([{"choices": [{"delta": {"refusal": refusal}}]}])
        elif ending := tap.ending() or getattr(stream, "received_finish_reason", None):
            hand_over([{"choices": [{"finish_reason": ending}]}])

    await relay(read, take)


def _as_chunk(chunk: Any) -> Chunk:
    choice: Any = chunk.choices[0] if chunk.choices else None
    # Dumping every token would add a fifth to its cost.
    plain = choice and not (getattr(chunk, "usage", None) or choice.finish_reason or choice.delta.tool_calls)
    if plain and choice.delta.content and not getattr(choice.delta, "reasoning_content", None):
        return {"choices": [{"delta": {"content": choice.delta.content}}]}
    dumped: Chunk = chunk.model_dump(include={"choices", "usage"}, exclude_none=True, warnings=False)
    return dumped


async def embeddings_from(name: str, profile: Profile, texts: list[str], attempt: Attempt | None) -> list[list[float]]:
    litellm, endpoint = await LITELLM.result(attempt), Endpoint.of(name, profile)
    keys = Keys(attempt.services.secrets if attempt else Secrets())
    keys.conceal_variables(profile)
    options = _connection(endpoint, key := await keys.find(endpoint))
    options["model"] = options["model"].replace("ollama_chat/", "ollama/")
    try:
        asking = litellm.aembedding(input=[text or " " for text in texts], **profile.parameters | options)
        response = await asyncio.wrap_future(submit(asking))
    except Exception as error:
        raise _failure(error, endpoint, key) from None
    if attempt and response.usage:
        attempt.spend(priced(endpoint, counts(response.usage.prompt_tokens, 0)))
    return [item["embedding"] for item in sorted(response.data, key=lambda item: item["index"])]


def _connection(endpoint: Endpoint, key: str | None) -> dict[str, Json]:
    """LiteLLM's arguments for reaching a model."""
    given = {"api_key": key, "api_base": endpoint.profile.api_base, "api_version": endpoint.profile.api_version}
    fixed = {"model": endpoint.litellm_name, "max_retries": 0, "timeout": _LONGEST_WAIT}
    return fixed | {option: value for option, value in given.items() if value}


def _failure(error: Exception, endpoint: Endpoint, key: str | None, tap: Tap | None = None) -> Failure:
    name = endpoint.name
    if tap and tap.status and tap.status >= 400 and tap.tail:
        return provider_failure(endpoint, key, tap.status, tap.tail.decode(errors="replace"), tap.headers)
    error = getattr(error, "original_exception", None) or error
    said = _NOISE.sub("", str(getattr(error, "message", error))).partition("\nTraceback")[0].strip()
    if "LLM Provider NOT provided" in said:
        hint = suggestion(name, load_settings().profiles) or " Name its provider too, as in openai/gpt-5-mini."
        return Failure("model", f"'{name}' is neither a profile in the settings nor a model that LiteLLM knows.{hint}")
    if not key and re.search(r"api[_ ]key|credentials", said, re.IGNORECASE):
        return key_failure(endpoint, "needs a key")
    if re.search(r"connection error|cannot connect|connection attempts failed", said, re.IGNORECASE):
        return unreachable(name)
    if "before a finish_reason" in said:
        return broke_off(name)
    headers = getattr(error, "litellm_response_headers", None) or getattr(error, "headers", None) or {}
    return provider_failure(endpoint, key, getattr(error, "status_code", None), said, headers)
