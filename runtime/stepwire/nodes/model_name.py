"""How a graph names a model."""

from typing import Annotated

from pydantic import AfterValidator


def _without_address(name: str) -> str:
    # Some LiteLLM providers take an address as the name, and would send the user's key there.
    if "://" in name:
        raise ValueError("a graph cannot hold a model's address; put it in a profile in the settings, and name that")
    return name.strip()


ModelName = Annotated[str, AfterValidator(_without_address)]
