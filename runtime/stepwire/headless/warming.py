"""Importing LiteLLM takes seconds, which a command can spend while it waits for something else."""

from collections.abc import Iterable

from stepwire.graph.program import Program


def warm_up_for(programs: Iterable[Program], model: str | None, *, one_run: bool = False) -> None:
    """Begin importing LiteLLM if a node needs it. With `one_run`, nodes that have a cache are not counted."""
    nodes = [node for program in programs for node in program.family_nodes]
    nodes = [node for node in nodes if not (one_run and node.traits.cache)]
    if names := {choice.get("model") for node in nodes for choice in node.model_choices()}:
        from stepwire.services.models.litellm_route import LITELLM
        from stepwire.services.models.service import needs_translator
        from stepwire.settings import default_model

        if needs_translator(name or default_model(model) for name in names):
            LITELLM.start()
