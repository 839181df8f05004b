"""Imports tool files. Each state of a folder becomes a package of its own.

An edit therefore takes effect without a restart, and two graphs can each have a `helpers.py`. Neither `sys.path` nor
the bytecode cache is used: the cache is keyed by size and time, and would miss a quick edit.
"""

from __future__ import annotations

import builtins
import sys
from collections.abc import Sequence
from importlib import import_module, invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from stepwire.services.tools.sources import Sources

PACKAGE_PREFIX = "_stepwire_tools_"

_numbers = count(1)
_packages: dict[str, Package] = {}


class Package:
    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.name = f"{PACKAGE_PREFIX}{next(_numbers)}"
        self.builtins = {**vars(builtins), "__import__": self._import}
        self.named_files: dict[str, Path] = {}

    def load(self, path: Path) -> ModuleType:
        if self.name not in _packages:
            if _Finder not in sys.meta_path:
                sys.meta_path.insert(0, _Finder)
            invalidate_caches()
            spec = ModuleSpec(self.name, None, is_package=True)
            spec.submodule_search_locations = [str(self.sources.folder)]
            sys.modules.setdefault(self.name, module_from_spec(spec))
            _packages[self.name] = self
        name = f"{self.name}.{path.stem.replace('.', '_')}"
        self.named_files[name] = path
        return import_module(name)

    def unload(self) -> None:
        if _packages.pop(self.name, None):
            for name in [name for name in sys.modules.copy() if name.partition(".")[0] == self.name]:
                del sys.modules[name]

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Sequence[str] = (), level: int = 0
    ) -> ModuleType:
        if level or not self.sources.is_neighbour(name, globals and globals.get("__file__")):
            return builtins.__import__(name, globals, locals, fromlist, level)
        module = builtins.__import__(f"{self.name}.{name}", globals, locals, fromlist)
        return module if fromlist else sys.modules[f"{self.name}.{name.partition('.')[0]}"]


class _Loader(SourceFileLoader):
    package: Package

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.package.sources.read(Path(self.path)), self.path)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self.package.builtins
        super().exec_module(module)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package = _packages.get(name.partition(".")[0])
        if package is None:
            return None
        if name in package.named_files:
            file = str(package.named_files[name])
        elif (spec := PathFinder.find_spec(name, path)) and isinstance(spec.loader, SourceFileLoader):
            file = spec.loader.path
        else:
            return spec
        loader = _Loader(name, file)
        loader.package = package
        return spec_from_file_location(name, file, loader=loader)
