"""The models that a graph uses, and what their names mean in an export, which has none of the user's settings."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from stepwire.exported_models import ExportedModel
from stepwire.graph.program import Program
from stepwire.settings import EMBEDDED_MODEL, EMBEDDING_MODEL, LOCAL, Profile, default_model, load_settings, provider_of

_FETCHING = ("huggingface-hub", "numpy", "tqdm")
_EMBEDDED = (*_FETCHING, "aiohttp", "gguf", "xllamacpp")
_EMBEDDING = (*_FETCHING, "gguf", "onnx", "onnxruntime", "PyStemmer", "snowballstemmer", "tokenizers")
_PROVIDERS = ("aiohttp", "certifi", "keyring", "litellm", "truststore")


class ModelUse(NamedTuple):
    default: str | None
    """What the export uses where a node names no model; None for the embedded one."""
    uses_default: bool
    meanings: dict[str, ExportedModel]
    """For each name that would mean something else without this machine's settings and variables."""
    packages: set[str]
    notes: list[str]

    @property
    def downloads(self) -> bool:
        return "huggingface-hub" in self.packages


def model_use(program: Program) -> ModelUse:
    settings, nodes = load_settings(), program.family_nodes
    packages: set[str] = set()
    notes = []
    if any(node.needs_to_run().embeddings for node in nodes):
        packages.update(_EMBEDDING)
        if settings.embedding_model not in (None, EMBEDDING_MODEL):
            notes.append("Settings stay on this machine, so the export uses the embedded embedding model.")

    choices = [choice for node in nodes for choice in node.model_choices()]
    names = {name for choice in choices for name in (choice.get("model"), *choice.get("fallbacks", ())) if name}
    uses_default = any(not choice.get("model") for choice in choices)
    default = _default() if uses_default else None
    if uses_default:
        packages.update(_PROVIDERS)  # So that --model can choose any provider.
        names.add(default or EMBEDDED_MODEL)
        if (default or EMBEDDED_MODEL) != default_model():
            notes.append(
                f"Your model settings stay on this machine. The export uses {default or 'the embedded model'}."
            )

    meanings = {}
    for name in sorted(names):
        profile = settings.profile(name)
        packages.update(_EMBEDDED if profile.model.startswith(LOCAL) else _PROVIDERS)
        if _is_on_disk(profile.model):
            notes.append(f"The graph names the model '{name}', which the other machine must have too.")
            if name != profile.model:
                meanings[name] = ExportedModel(None, {})
        elif variables := _endpoint_variables(name, profile):
            notes.append(
                f"The endpoint of '{name}' stays on this machine. The export refuses to use that model until "
                f"{' or '.join(variables)} gives one."
            )
            meanings[name] = ExportedModel(profile.model, variables)
        elif name != profile.model:
            meanings[name] = ExportedModel(profile.model, {})
    return ModelUse(default, uses_default, meanings, packages, notes)


def _default() -> str | None:
    """A private model keeps its profile's name, which no provider would take for one of its own."""
    name = default_model()
    profile = load_settings().profile(name)
    if profile.model == EMBEDDED_MODEL or _is_on_disk(profile.model):
        return None
    return name if _endpoint_variables(name, profile) else profile.model


def _endpoint_variables(name: str, profile: Profile) -> dict[str, str]:
    """See `ExportedModel.variables`. Empty for a model that is asked at its provider's public address."""
    if profile.model.startswith(LOCAL):
        return {}
    provider = _as_variable(provider_of(profile.model))
    # LiteLLM's variables vary, as OLLAMA_API_BASE for ollama_chat and AWS_BEDROCK_RUNTIME_ENDPOINT for bedrock do.
    owners = ["LITELLM_PROXY"] * bool(os.environ.get("USE_LITELLM_PROXY"))
    owners += (word for word in provider.split("_") if word not in ("AI", "CHAT", "TEXT", "COMPLETION"))
    pattern = rf"(AWS_)?({'|'.join(owners)})\w*_(API_BASE|BASE_URL|API_URL|ENDPOINT)"
    set_here = sorted(variable for variable, value in os.environ.items() if value and re.fullmatch(pattern, variable))
    if not (set_here or profile.api_base or profile.parameters.keys() & {"api_base", "base_url"}):
        return {}
    usual_key = f"{provider}_API_KEY"
    own = {f"STEPWIRE_ENDPOINT_{_as_variable(name)}": profile.key_variable or f"STEPWIRE_KEY_{_as_variable(name)}"}
    usual = [f"{provider}_API_BASE", *(["OPENAI_BASE_URL"] if provider == "OPENAI" else []), *set_here]
    return own | dict.fromkeys(usual, usual_key)


def _as_variable(name: str) -> str:
    return re.sub(r"\W", "_", name.upper())


def _is_on_disk(model: str) -> bool:
    return model.startswith(LOCAL) and Path(model.removeprefix(LOCAL)).expanduser().exists()
