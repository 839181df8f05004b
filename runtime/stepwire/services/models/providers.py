"""Every model that is not embedded, through LiteLLM: its keys, abilities, prices and errors."""

from __future__ import annotations

import asyncio
import atexit
import logging
import os
import re
import sys
from collections.abc import Callable
from contextlib import aclosing
from threading import Thread, current_thread
from types import SimpleNamespace
from typing import Any

from stepwire.errors import Failure, suggestion
from stepwire.services.models.background import Preparation, Report
from stepwire.services.models.dialect import Abilities
from stepwire.services.models.reply import MAX_REPLY_CHARACTERS, Chunk
from stepwire.services.models.shared_loop import relay
from stepwire.services.secrets import Secrets
from stepwire.services.service import Attempt
from stepwire.services.turns import MODEL_CONNECTIONS
from stepwire.settings import Profile, load_settings, provider_of, stored_key
from stepwire.values import Json

_KEY_VARIABLE = re.compile(r"_API_KEY$|_API_TOKEN$|_AUTH_TOKEN$|_AD_TOKEN$|^AWS_(SECRET|SESSION|BEARER)_")
_SHORTEST_KEY = 12  # A shorter one is a placeholder such as "ollama", and hiding that word would spoil answers.
_BROKEN_OFF = ("abort", "insufficient_system_resource", "network_error")
"""How vLLM, DeepSeek and GLM end an unfinished reply. LiteLLM reports some as a plain stop."""
_NO_KEY = "no-key-needed"
OWN_MACHINE = ("ollama", "ollama_chat", "lm_studio", "llamafile")
_LONGEST_WAIT = 86_400  # Stepwire measures silence itself.
_NOISE = re.compile(r"^(litellm\.\w+: |\w+(Error|Exception)( -|:) |Error code: \d+ - )+")
_OVERFLOW = re.compile(r"context[ _](length|window|size)|prompt is too long|too many (input )?tokens", re.IGNORECASE)


def _import(report: Report) -> Any:
    report("Loading the model library", 0, 0)
    # Otherwise it goes online, and reads any .env file that it finds.
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
    os.environ.setdefault("LITELLM_MODE", "PRODUCTION")
    atexit.register(_abandon_import, current_thread())
    import litellm

    litellm.disable_hf_tokenizer_download = litellm.suppress_debug_info = litellm.modify_params = True
    # At its default, a long row of zeros fails a reply.
    litellm.REPEATED_STREAMING_CHUNK_LIMIT = MAX_REPLY_CHARACTERS  # type: ignore[attr-defined]
    logging.getLogger("LiteLLM").setLevel(logging.CRITICAL)  # Its errors quote providers, who quote keys.
    return litellm


def _abandon_import(importing: Thread) -> None:
    """Python aborts if it ends while a thread is inside a native library, so the import ends between two modules."""

    def refuse(name: str, *_: object) -> None:
        if current_thread() is importing and name.startswith(("litellm.", "openai.")):
            raise SystemExit

    if importing.is_alive():
        sys.meta_path.insert(0, SimpleNamespace(find_spec=refuse))
        importing.join()


LITELLM = Preparation(_import)


def conceal_keys(secrets: Secrets, profile: Profile) -> None:
    for variable, value in os.environ.items():
        if (variable == profile.key_variable or _KEY_VARIABLE.search(variable)) and len(value) >= _SHORTEST_KEY:
            secrets.conceal(value)


def litellm_name(profile: Profile) -> str:
    if profile.model.startswith("ollama/"):  # LiteLLM's `ollama` bypasses the model's chat template.
        return profile.model.replace("ollama/", "ollama_chat/", 1)
    if profile.api_base and profile.model.partition("/")[0] not in LITELLM.start().result().provider_list:
        return f"openai/{profile.model}"
    return profile.model


def known_facts(profile: Profile) -> dict[str, Json]:
    """LiteLLM's table entry for the model, or nothing."""
    litellm, model = LITELLM.start().result(), litellm_name(profile)
    if provider_of(model) in OWN_MACHINE:
        return {}
    try:
        facts = litellm.get_model_info(model)
    except Exception:  # It raises plain Exception for a model that it does not know.
        return {}
    # For a model that it merely guesses at, it makes up a price of 0.
    return dict(litellm.model_cost.get(facts["key"], {}))


class Providers:
    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._concealed: set[str] = set()

    async def abilities(self, name: str, profile: Profile, attempt: Attempt) -> Abilities:
        """A model that LiteLLM does not know is taken to be able, until it refuses."""
        await LITELLM.result(attempt)
        facts = known_facts(profile)
        tools = bool(facts.get("supports_function_calling")) or not facts or bool(profile.api_base)
        schema = bool(facts.get("supports_response_schema"))
        return Abilities(
            tools=tools if profile.native_tools is None else profile.native_tools,
            schema=schema or not facts if profile.native_schema is None else profile.native_schema,
            reads_schema=schema and not profile.api_base,
            schema_with_tools=schema and facts.get("litellm_provider") in ("openai", "azure"),
        )

    async def stream(
        self, name: str, profile: Profile, body: dict[str, Json], attempt: Attempt, take: Callable[[Chunk], None]
    ) -> None:
        litellm, options = await LITELLM.result(attempt), await self.connection(name, profile)
        if options["model"].startswith("ollama"):
            # Otherwise Ollama drops whatever does not fit its context, and says nothing.
            options["extra_body"] = {"truncate": False, "shift": False} | body.get("extra_body", {})
            options |= {"num_ctx": profile.context_tokens} if profile.context_tokens else {}
        options |= {"stream": True, "stream_options": {"include_usage": True}, "drop_params": True}

        async def read(hand_over: Callable[[Chunk], object]) -> None:
            async with aclosing(await litellm.acompletion(**body | options)) as stream:
                async for chunk in stream:
                    hand_over(chunk.model_dump(include={"choices", "usage"}, exclude_none=True, warnings=False))
            if getattr(stream, "received_finish_reason", None) in _BROKEN_OFF:
                raise Failure("model", f"{name} broke off its reply.", passing=True)

        try:
            async with MODEL_CONNECTIONS.turn(attempt):
                await relay(read, take)
        except Failure:
            raise
        except Exception as error:
            raise failure_of(error, name, profile, options.get("api_key")) from None

    async def connection(self, name: str, profile: Profile) -> dict[str, Json]:
        """LiteLLM's arguments for reaching a model."""
        model = litellm_name(profile)
        if name not in self._concealed:
            self._concealed.add(name)
            conceal_keys(self._secrets, profile)
        key = await self._key(name, profile, provider_of(model))
        if key and key != _NO_KEY and len(key) >= _SHORTEST_KEY:
            self._secrets.conceal(key)
        given = {"api_key": key, "api_base": profile.api_base, "api_version": profile.api_version}
        fixed = {"model": model, "max_retries": 0, "timeout": _LONGEST_WAIT}
        return fixed | {option: value for option, value in given.items() if value}

    async def _key(self, name: str, profile: Profile, provider: str) -> str | None:
        """None leaves it to LiteLLM's own variables."""
        if profile.key_variable:
            if not (key := os.environ.get(profile.key_variable, "").strip()):
                raise Failure(
                    "model", f"The profile '{name}' takes its key from {profile.key_variable}, which is not set."
                )
            return key
        if name != profile.model and (own := await asyncio.to_thread(stored_key, name)):
            return own
        if provider == "openai" and profile.api_base:
            return _NO_KEY  # The user's OpenAI key is not for other people's servers.
        if key := os.environ.get(f"{provider.upper()}_API_KEY", "").strip():
            return key
        elsewhere = provider == "openai" and (os.environ.get("OPENAI_API_BASE") or os.environ.get("OPENAI_BASE_URL"))
        return await asyncio.to_thread(stored_key, provider) or (_NO_KEY if elsewhere else None)


def failure_of(error: Exception, name: str, profile: Profile, key: str | None) -> Failure:
    litellm = LITELLM.start().result()
    error = getattr(error, "original_exception", None) or error
    status = getattr(error, "status_code", None)
    said = _NOISE.sub("", str(getattr(error, "message", error))).partition("\nTraceback")[0].strip()
    said = (said.replace(key, "[hidden]") if key and len(key) > 3 else said)[:1000]
    if "LLM Provider NOT provided" in said:
        hint = suggestion(name, load_settings().profiles) or " Name its provider too, as in openai/gpt-5-mini."
        return Failure("model", f"'{name}' is neither a profile in the settings nor a model that LiteLLM knows.{hint}")
    if status == 401 or (not key and re.search(r"api[_ ]key|credentials", said, re.IGNORECASE)):
        variable = profile.key_variable or (not profile.api_base and f"{provider_of(profile.model).upper()}_API_KEY")
        owner = name if name != profile.model else provider_of(name)
        remedy = f"Set {variable}" if variable else "Give the profile a key_variable"
        fault = f"refused the key ({said})" if key and key != _NO_KEY else "needs a key"
        remedy += f", or store a key in the studio's settings or with `stepwire key {owner}`."
        return Failure("model", f"{name} {fault}. {remedy}", status=401)
    if isinstance(error, litellm.ContextWindowExceededError) or (status in (400, 413) and _OVERFLOW.search(said)):
        remedy = " (a profile's context_tokens sets that)" * profile.model.startswith("ollama")
        return Failure("model", f"{name}: {said}{remedy}", overflow=True)
    if re.search(r"connection error|cannot connect|connection attempts failed", said, re.IGNORECASE):
        message = f"Cannot reach {name}. Check the network, and that its server is running at the endpoint given."
        return Failure("model", message, passing=True)
    if "before a finish_reason" in said:
        return Failure("model", f"{name} broke off its reply.", passing=True)
    out_of_credit = "insufficient_quota" in said or "exceeded your current quota" in said
    passing = status is None or status in (408, 429) or status >= 500
    return Failure(
        "model",
        f"{name}: {said}",
        passing=passing and not out_of_credit,
        retry_after=_retry_after(error),
        status=status,
    )


def _retry_after(error: Exception) -> float | None:
    headers = getattr(error, "litellm_response_headers", None) or getattr(error, "headers", None) or {}
    seconds = re.fullmatch(r"\d+(\.\d+)?", headers.get("retry-after", ""))
    return float(seconds[0]) if seconds else None
