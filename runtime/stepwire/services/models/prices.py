"""What a call costs: by the profile's prices, else by the provider's bill or LiteLLM's table, else unknown."""

import re

from stepwire.engine.calls import Usage
from stepwire.errors import UsageError
from stepwire.graph.program import Program
from stepwire.services.models.catalog import OWN_MACHINE
from stepwire.services.models.endpoints import Endpoint
from stepwire.services.models.facts import Facts
from stepwire.services.models.reply import TokenCounts
from stepwire.settings import Profile

_SMALLEST_TIER = 32_000
_LONG_PROMPT_RATE = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


def counts(sent: int, received: int) -> TokenCounts:
    return {"prompt_tokens": sent, "completion_tokens": received}


def priced(endpoint: Endpoint, reported: TokenCounts) -> Usage:
    sent, received = reported.get("prompt_tokens") or 0, reported.get("completion_tokens") or 0
    # Gemini's compatible endpoint and xAI count reasoning only in the total.
    received = max(received, (reported.get("total_tokens") or 0) - sent)
    details, profile = reported.get("prompt_tokens_details") or {}, endpoint.profile
    cached = min(details.get("cached_tokens") or reported.get("prompt_cache_hit_tokens") or 0, sent)
    cost: float | None
    if profile.input_price is not None and profile.output_price is not None:
        cost = (sent * profile.input_price + received * profile.output_price) / 1e6
    elif endpoint.provider in OWN_MACHINE:
        cost = 0.0
    elif endpoint.provider == "openrouter" and reported.get("cost") and not reported.get("is_byok"):
        cost = float(reported["cost"])
    else:
        written = details.get("cache_creation_tokens") or details.get("cache_write_tokens") or 0
        cost = _by_table(endpoint.facts, sent, received, cached, written)
    return Usage(sent, received, cost, cached)


def _by_table(facts: Facts, sent: int, received: int, cached: int, written: int) -> float | None:
    """`cached` and `written` are the parts of `sent` that were read from the prompt cache, and put into it."""
    rates = _rates(facts, sent)
    if (full := rates.get("input_cost_per_token")) is None:
        return None
    return float(
        max(sent - cached - written, 0) * full
        + cached * rates.get("cache_read_input_token_cost", full)
        + written * (rates.get("cache_creation_input_token_cost") or full)
        + received * rates.get("output_cost_per_token", 0)
    )


def _rates(facts: Facts, sent: int) -> Facts:
    """Some models cost more for every token once the prompt is long."""
    if tiers := [tier for tier in facts.get("tiered_pricing", ()) if "range" in tier]:
        return {**facts, **next((tier for tier in tiers if sent <= tier["range"][1]), tiers[-1])}
    steps = map(_LONG_PROMPT_RATE.fullmatch, facts if sent > _SMALLEST_TIER else ())
    if passed := [(int(step[2]), step[1]) for step in steps if step and sent > int(step[2]) * 1000]:
        suffix = max(passed)[1]
        return {**facts, **{name.removesuffix(suffix): rate for name, rate in facts.items() if name.endswith(suffix)}}
    return facts


def require_price(name: str, profile: Profile, program: Program, root: Program) -> None:
    """Refuse a model of unknown price if its graph, or any that includes that one, has a cost limit."""
    limited = any(one.limits.cost is not None for one in root.family.values() if program.key in one.family)
    if limited and priced(Endpoint.of(name, profile), counts(1, 1)).cost is None:
        raise UsageError(
            f"The graph has a cost limit, but the price of {name} is unknown, so the limit cannot be enforced. "
            "Give the model a profile with input_price and output_price in the settings, or limit tokens instead."
        )
