"""What an evaluation needs of the user's settings, to give the same result on a machine that has none."""

from __future__ import annotations

import re
from typing import NamedTuple

from stepwire.evaluation.file import EvaluationFile, Variant
from stepwire.evaluation.variants import varied_program
from stepwire.graph.program import Program
from stepwire.services.models.catalog import PROVIDERS
from stepwire.settings import Profile, UserSettings, default_model, load_settings, provider_of, stored_key

_SIGNS_IN = re.compile(r"key|secret|password|credential|headers|token$", re.IGNORECASE)
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/]*@")


class CiSettings(NamedTuple):
    settings: UserSettings
    """They hold no key. Their `model` is None if nothing relies on the default."""
    key_variables: list[str]
    """Those that CI must set."""

    @property
    def need_a_file(self) -> bool:
        """The default model alone fits on the command line."""
        return bool(self.settings.profiles or self.settings.embedding_model)


def ci_settings(file: EvaluationFile, program: Program) -> CiSettings:
    """It asks the keyring, which may be slow."""
    own, named = load_settings(), _models_named(file, program)
    default = default_model() if None in named else None
    names = [name for name in (default, *named) if name]
    names += [fallback for name in names for fallback in own.profile(name).fallbacks]
    profiles = {name: _without_keys(name, own.profiles[name]) for name in sorted(own.profiles.keys() & names)}
    settings = UserSettings(model=default, profiles=profiles, embedding_model=own.embedding_model)
    return CiSettings(settings, sorted({key for name in names if (key := _key_variable(settings.profile(name)))}))


def _models_named(file: EvaluationFile, program: Program) -> set[str | None]:
    """None stands for the default."""
    names = {rule.model for rule in file.scores.values() if rule.kind == "judge"}
    for variant in file.variants.values() or [Variant()]:
        for node in varied_program(program, variant).family_nodes:
            for choice in node.model_choices():
                names |= {choice.get("model") or variant.model, *choice.get("fallbacks", ())}
    return names


def _without_keys(name: str, profile: Profile) -> Profile:
    in_place_of_the_keyring = re.sub(r"\W", "_", f"STEPWIRE_KEY_{name.upper()}", flags=re.ASCII)
    changes = {
        "key_variable": profile.key_variable or (in_place_of_the_keyring if stored_key(name) else None),
        "api_base": profile.api_base and _USER_AND_PASSWORD.sub("", profile.api_base),
        "parameters": {key: value for key, value in profile.parameters.items() if not _SIGNS_IN.search(key)},
    }
    return profile.model_copy(update=changes)


def _key_variable(profile: Profile) -> str | None:
    provider = PROVIDERS.get(provider_of(profile.model))
    is_public = not (profile.api_base or (provider and provider.local))
    return profile.key_variable or (provider.key_variable if provider and is_public else None)
