"""Stepwire's runtime: load a graph and run it. Names are imported when first used, to keep every start quick."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepwire.api import (
        Stream,
        adelete_conversation,
        alist_conversations,
        arerun,
        aresume,
        arun,
        delete_conversation,
        list_conversations,
        load,
        questions,
        rerun,
        resume,
        run,
        stream,
        trace,
    )
    from stepwire.builder import Builder
    from stepwire.engine import events
    from stepwire.engine.spec import Result
    from stepwire.errors import Failure, GraphError, StepwireError, UsageError
    from stepwire.evaluation.api import aevaluate, evaluate
    from stepwire.files.handle import File
    from stepwire.flows import Template, flow, step
    from stepwire.graph.context import Context
    from stepwire.graph.node import Requirements, ResultNode, WorkNode
    from stepwire.graph.program import Program
    from stepwire.graph.registry import register_node
    from stepwire.graph.settings import Settings, setting
    from stepwire.services.service import Service
    from stepwire.services.tools.declare import RetryableError, idempotent
    from stepwire.telemetry import Telemetry

__all__ = [
    "Builder", "Context", "Failure", "File", "GraphError", "Program", "Requirements", "Result", "ResultNode",
    "RetryableError", "Service", "Settings", "StepwireError", "Stream", "Telemetry", "Template", "UsageError",
    "WorkNode", "adelete_conversation", "aevaluate", "alist_conversations", "arerun", "aresume", "arun",
    "delete_conversation", "evaluate", "events", "flow", "idempotent", "list_conversations", "load", "questions",
    "register_node", "rerun", "resume", "run", "setting", "step", "stream", "trace",
]  # fmt: skip

_MODULES = {
    "api": (
        *("Stream", "arerun", "aresume", "arun", "load", "rerun", "resume", "run", "stream", "trace"),
        *("adelete_conversation", "alist_conversations", "delete_conversation", "list_conversations", "questions"),
    ),
    "builder": ("Builder",),
    "engine.spec": ("Result",),
    "errors": ("Failure", "GraphError", "StepwireError", "UsageError"),
    "evaluation.api": ("aevaluate", "evaluate"),
    "files.handle": ("File",),
    "flows": ("Template", "flow", "step"),
    "graph.context": ("Context",),
    "graph.node": ("Requirements", "ResultNode", "WorkNode"),
    "graph.program": ("Program",),
    "graph.registry": ("register_node",),
    "graph.settings": ("Settings", "setting"),
    "telemetry": ("Telemetry",),
    "services.service": ("Service",),
    "services.tools.declare": ("RetryableError", "idempotent"),
}


def __getattr__(name: str) -> object:
    if name == "events":
        return import_module("stepwire.engine.events")
    for module, names in _MODULES.items():
        if name in names:
            value = globals()[name] = getattr(import_module(f"stepwire.{module}"), name)
            return value
    raise AttributeError(f"module 'stepwire' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
