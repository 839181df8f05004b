"""Stepwire's runtime: load a graph and run it. Names are imported when first used, to keep every start quick."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stepwire.api import arun, load, run
    from stepwire.engine.spec import Result
    from stepwire.errors import Failure, GraphError, StepwireError, UsageError
    from stepwire.services.tools.declare import RetryableError, idempotent

__all__ = [
    "Failure",
    "GraphError",
    "Result",
    "RetryableError",
    "StepwireError",
    "UsageError",
    "arun",
    "idempotent",
    "load",
    "run",
]

_MODULES = {
    "api": ("arun", "load", "run"),
    "engine.spec": ("Result",),
    "errors": ("Failure", "GraphError", "StepwireError", "UsageError"),
    "services.tools.declare": ("RetryableError", "idempotent"),
}


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            value = globals()[name] = getattr(import_module(f"stepwire.{module}"), name)
            return value
    raise AttributeError(f"module 'stepwire' has no attribute '{name}'")
