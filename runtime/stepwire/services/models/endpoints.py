"""From a model's name to who serves it, where, and with which key."""

from __future__ import annotations

import asyncio
import os
import re
from dataclasses import dataclass
from functools import cached_property
from time import monotonic

from stepwire.errors import Failure
from stepwire.services.models.catalog import OWN_MACHINE, PROVIDERS
from stepwire.services.models.facts import Facts, facts_of, is_provider, provider_of_bare_name
from stepwire.services.secrets import Secrets
from stepwire.settings import LOCAL, Profile, stored_key
from stepwire.values import digest

NO_KEY = "no-key-needed"
_KEY_VARIABLE = re.compile(r"_API_KEY$|_API_TOKEN$|_AUTH_TOKEN$|_AD_TOKEN$|^AWS_(SECRET|SESSION|BEARER)_")
_SHORTEST_KEY = 12  # A shorter one is a placeholder such as "ollama", and hiding that word would spoil answers.
_KEYRING_SECONDS = 5.0


@dataclass
class Endpoint:
    name: str
    """As the graph or the settings have it: a profile's name, or a model's."""
    profile: Profile
    provider: str
    """LiteLLM's prefix, `local` for the embedded model, or empty if the name does not tell."""
    model: str
    """As the provider calls it."""

    @classmethod
    def of(cls, name: str, profile: Profile) -> Endpoint:
        prefix, slash, rest = profile.model.partition("/")
        if slash and (profile.model.startswith(LOCAL) or prefix in PROVIDERS or is_provider(prefix)):
            return cls(name, profile, prefix, rest)
        return cls(name, profile, "openai" if profile.api_base else provider_of_bare_name(profile.model), profile.model)

    @property
    def embedded(self) -> bool:
        return self.profile.model.startswith(LOCAL)

    @property
    def is_claude(self) -> bool:
        return "claude" in self.model.lower()

    @cached_property
    def facts(self) -> Facts:
        return {} if self.provider in OWN_MACHINE else facts_of(self.provider, self.model)

    @cached_property
    def own_address(self) -> str:
        """Where the user has said that it is, in the profile or in LiteLLM's usual variable."""
        variables = ["OPENAI_BASE_URL"] * (self.provider == "openai") + [f"{self.provider.upper()}_API_BASE"]
        return self.profile.api_base or _first_set(variables).rstrip("/").removesuffix("/chat/completions")

    @cached_property
    def address(self) -> str:
        known = PROVIDERS.get(self.provider)
        return self.own_address or (known.api_base if known else "")

    @cached_property
    def speaks_chat(self) -> bool:
        """Whether the endpoint takes chat completions, so that nothing need be translated."""
        known = PROVIDERS.get(self.provider)
        if known is None or not known.speaks_chat or not self.address:
            return False
        return not self.model.startswith("responses/") and self.facts.get("mode") not in ("responses", "completion")

    @cached_property
    def origin(self) -> str:
        """Equal for two names of one model at one address. It can be recorded, as it does not give the address away."""
        return digest([self.provider, self.address, self.model])[:12]

    @property
    def litellm_name(self) -> str:
        if self.provider == "ollama":  # LiteLLM's `ollama` bypasses the model's chat template.
            return f"ollama_chat/{self.model}"
        return f"{self.provider}/{self.model}" if self.profile.api_base else self.profile.model


class Keys:
    """Finds each endpoint's key, and has it hidden in whatever is recorded or shown."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self._concealed: set[str] = set()
        self._given: dict[str, str] = {}
        self._stored: dict[str, tuple[str | None, float]] = {}
        """By owner: what the keyring held, and when. Asking it takes longer than the rest of a call."""

    def conceal_variables(self, profile: Profile) -> None:
        for variable in os.environ:
            if variable == profile.key_variable or _KEY_VARIABLE.search(variable):
                self._conceal(os.environ[variable])

    def give(self, endpoint: Endpoint, key: str) -> None:
        """A key that is not stored anywhere."""
        self._given[endpoint.name] = key

    async def find(self, endpoint: Endpoint) -> str | None:
        """None leaves it to LiteLLM, which knows other ways to sign in."""
        if key := self._given.get(endpoint.name) or await self._find(endpoint):
            if not (key.isascii() and key.isprintable()):
                raise Failure("model", f"The key for {endpoint.name} has characters that no key has. Copy it again.")
            self._conceal(key)
        else:
            self.conceal_variables(endpoint.profile)
        return key

    def _conceal(self, key: str) -> None:
        if len(key) >= _SHORTEST_KEY and key != NO_KEY and key not in self._concealed:
            self._concealed.add(key)
            self._secrets.conceal(key)

    async def _find(self, endpoint: Endpoint) -> str | None:
        name, profile, provider = endpoint.name, endpoint.profile, endpoint.provider
        if profile.key_variable:
            if key := _first_set([profile.key_variable]):
                return key
            raise Failure("model", f"The profile '{name}' takes its key from {profile.key_variable}, which is not set.")
        if name != profile.model and (own := await self._from_keyring(name)):
            return own
        known = PROVIDERS.get(provider)
        if provider == "openai" and known and profile.api_base not in (None, known.api_base):
            return NO_KEY  # The user's OpenAI key is not for other people's servers.
        variables = [f"{provider.upper()}_API_KEY", *(known.other_key_variables if known else ())]
        if shared := _first_set(variables) or await self._from_keyring(provider):
            return shared
        open_to_all = known and known.speaks_chat and (known.local or (provider != "azure" and endpoint.own_address))
        return NO_KEY if open_to_all else None

    async def _from_keyring(self, owner: str) -> str | None:
        if owner not in self._stored or monotonic() - self._stored[owner][1] > _KEYRING_SECONDS:
            self._stored[owner] = await asyncio.to_thread(stored_key, owner), monotonic()
        return self._stored[owner][0]


def _first_set(variables: list[str]) -> str:
    return next((value for variable in variables if (value := os.environ.get(variable, "").strip())), "")
