"""Whether a function can reach nothing that outlives its call, and so nothing that is bound to one event loop.

In doubt the answer is no, which costs only time: the call then waits for its own loop.
"""

from __future__ import annotations

import builtins
import dis
import re
import sys
from collections.abc import Iterator
from pathlib import PurePath
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType

_LIBRARIES = {*sys.stdlib_module_names, "aiohttp", "httpx", "requests", "stepwire"} - {"builtins", "importlib", "sys"}
"""Those that keep no client or lock of their own."""


def is_stateless(function: object) -> bool:
    return _is_inert(function, set())


def _is_inert(value: object, seen: set[object]) -> bool:
    # Not None, which often stands for a client that is yet to be made.
    if isinstance(value, str | bytes | int | float | PurePath | re.Pattern):
        return True
    if isinstance(value, ModuleType):
        return _is_library(value.__name__)
    if isinstance(value, type | FunctionType | BuiltinFunctionType) and _is_library(value.__module__):
        return True
    if not isinstance(value, FunctionType) or value.__closure__ or vars(value).keys() - {"idempotent"}:
        return False
    if value in seen:
        return True
    seen.add(value)
    defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    used = [default for default in defaults if default is not None]
    for operation, name in _instructions(value.__code__):
        if operation in ("STORE_GLOBAL", "STORE_ATTR") or (operation == "IMPORT_NAME" and not _is_library(name)):
            return False
        if operation == "LOAD_GLOBAL" and name in value.__globals__:
            used.append(value.__globals__[name])
        elif operation == "LOAD_GLOBAL" and (name in ("globals", "eval", "exec") or name not in vars(builtins)):
            return False
    return all(_is_inert(one, seen) for one in used)


def _is_library(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _LIBRARIES


def _instructions(code: CodeType) -> Iterator[tuple[str, str]]:
    """Each operation and its argument, those of inner functions too."""
    for instruction in dis.get_instructions(code):
        yield instruction.opname, instruction.argval
        if isinstance(instruction.argval, CodeType):
            yield from _instructions(instruction.argval)
