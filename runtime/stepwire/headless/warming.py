"""Importing LiteLLM takes seconds, which a command can spend while it waits for something else."""

from collections.abc import Iterable

from stepwire.graph.program import Program
from stepwire.values.requests import CallKind


def warm_up_for(programs: Iterable[Program], model: str | None, *, one_run: bool = False) -> None:
    """Begin the import, if a node of these graphs calls a provider. For one run, the cache may make it needless."""
    nodes = [node for program in programs for node in program.family_nodes]
    nodes = [node for node in nodes if not (one_run and node.traits.cache)]
    if names := {known.get("model") for node in nodes for kind, known in node.preflight() if kind == CallKind.MODEL}:
        from stepwire.services.models.providers import LITELLM
        from stepwire.settings import LOCAL, default_model, load_settings

        if not all(load_settings().profile(name or default_model(model)).model.startswith(LOCAL) for name in names):
            LITELLM.start()
