"""In an export: what the model names in its graph stood for on the machine where it was made.

An export leaves the settings behind, endpoints included. Without its endpoint, a private `openai/llama` would be
asked of OpenAI. So the export's copy of the runtime holds a file that marks such models, and refuses to use one until
it is told where to send the requests. An installed Stepwire has no such file.
"""

from __future__ import annotations

import json
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from stepwire.errors import UsageError

FILE_NAME = "exported_models.json"


class ExportedModel(NamedTuple):
    model: str | None
    """A LiteLLM name. None for a model that was a file on that machine."""
    variables: dict[str, str]
    """For a private model: each variable that may give the endpoint, with the one that then holds the key."""


def profile_settings(name: str) -> dict[str, str]:
    """The settings of a `Profile` for a name that is not among the user's own profiles."""
    model, variables = _exported().get(name) or ExportedModel(name, {})
    if model is None:
        raise UsageError(f"The model '{name}' was a file where this graph was exported. Add a profile of that name.")
    for endpoint, key in variables.items():
        if address := os.environ.get(endpoint, "").strip():
            if not address.startswith(("http://", "https://")):
                raise UsageError(f"{endpoint} should begin with http:// or https://.")
            return {"model": model, "api_base": address} | ({"key_variable": key} if os.environ.get(key) else {})
    if variables:
        raise UsageError(
            f"The model '{name}' had an endpoint of its own where this graph was exported, so nothing is sent without "
            f"one. Set {' or '.join(variables)} to its address."
        )
    return {"model": model}


@cache
def _exported() -> dict[str, ExportedModel]:
    path = Path(__file__).with_name(FILE_NAME)
    entries = json.loads(path.read_bytes()) if path.exists() else {}
    return {name: ExportedModel(**entry) for name, entry in entries.items()}
