"""What a model's call would cost."""

from __future__ import annotations

from collections.abc import Iterable

from stepwire.errors import UsageError
from stepwire.evaluation.trials import Subject


def price(model: str | None, sent: int, received: int) -> float | None:
    """In US dollars, for so many tokens, or None if that is unknown. With no `model`, of the default one."""
    # An evaluation that asks no model need not import these.
    from stepwire.services.models.endpoints import Endpoint
    from stepwire.services.models.prices import counts, priced
    from stepwire.settings import default_model, load_settings

    name = default_model(model)
    return priced(Endpoint.of(name, load_settings().profile(name)), counts(sent, received)).cost


def require_prices(subjects: Iterable[Subject]) -> None:
    for subject in subjects:
        for choice in (choice for node in subject.program.family_nodes for choice in node.model_choices()):
            for name in (choice.get("model") or subject.services.model, *choice.get("fallbacks", ())):
                if price(name, 1, 1) is None:
                    cause = f"The price of {name or 'the default model'} is unknown, so a budget cannot be kept."
                    cure = "Give it a profile with input_price and output_price in the settings, or use --max-calls."
                    raise UsageError(f"{cause} {cure}")
