"""What a call costs: by the profile's prices, else by LiteLLM's table, else unknown."""

from stepwire.engine.calls import Usage
from stepwire.errors import UsageError
from stepwire.graph.program import Program
from stepwire.services.models.providers import LITELLM, OWN_MACHINE, known_facts, litellm_name
from stepwire.services.models.reply import TokenCounts
from stepwire.settings import LOCAL, Profile, provider_of


def counts(sent: int, received: int) -> TokenCounts:
    return {"prompt_tokens": sent, "completion_tokens": received}


def priced(profile: Profile, usage: TokenCounts) -> Usage:
    """`usage` is as the provider reports it, and may tell of cached tokens, which cost less."""
    sent, received = usage["prompt_tokens"], usage["completion_tokens"]
    if profile.input_price is not None and profile.output_price is not None:
        return Usage(sent, received, (sent * profile.input_price + received * profile.output_price) / 1e6)
    if profile.model.startswith(LOCAL) or provider_of(profile.model) in OWN_MACHINE:
        return Usage(sent, received, 0.0)
    if not known_facts(profile).keys() & {"input_cost_per_token", "tiered_pricing"}:
        return Usage(sent, received, None)
    litellm = LITELLM.start().result()
    costs = litellm.cost_per_token(litellm_name(profile), usage_object=litellm.Usage(**usage), **counts(sent, received))
    return Usage(sent, received, float(sum(costs)))


def require_price(name: str, profile: Profile, program: Program, root: Program) -> None:
    """Refuse a model of unknown price if its graph, or any that includes that one, has a cost limit."""
    around = [one for one in root.family.values() if program.key in one.family]
    if any(one.limits.cost is not None for one in around) and priced(profile, counts(1, 1)).cost is None:
        raise UsageError(
            f"The graph has a cost limit, but the price of {name} is unknown, so the limit cannot be enforced. "
            "Give the model a profile with input_price and output_price in the settings, or limit tokens instead."
        )
