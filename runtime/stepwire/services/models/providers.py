"""Goes as soon as debug/trials.py takes LITELLM from litellm_route."""

from stepwire.services.models.litellm_route import LITELLM

__all__ = ["LITELLM"]
