"""What a graph's tools need on another machine, found by parsing."""

from __future__ import annotations

import os
import sys
from importlib.metadata import packages_distributions
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stepwire.graph.file import source_path
from stepwire.services.tools.builtin import BUILT_IN, PACKAGES
from stepwire.services.tools.sources import Sources, module_of, scripts_of
from stepwire.services.tools.tool import allowed

if TYPE_CHECKING:
    from stepwire.graph.program import Program


class ToolNeeds(NamedTuple):
    files: set[Path]
    """Tool files, the neighbours that they import, and scripts beside the graph that an MCP command names."""
    packages: set[str]
    """The names of distributions, besides those that every graph needs."""
    unknown: set[str]
    """Modules that are imported but not installed here."""


def tool_needs(root: Program) -> ToolNeeds:
    """For a graph and all that it includes. Raises Failure where a tool file cannot be read."""
    needs = ToolNeeds(set(), set(), set())
    modules: set[str] = set()
    for program in root.family.values():
        for source in program.tools.values():
            scripts = [source_path(program.folder, source.python)] if source.python else []
            if source.mcp:
                needs.packages.add("mcp")
                scripts = scripts_of(source.mcp, program.folder)
            for script in scripts:
                home = program.folder if source.mcp and module_of(source.mcp) else script.parent
                reached = Sources(Path(os.path.normpath(home))).reached_from(script)
                needs.files.update(reached.files)
                modules |= reached.modules
        for node in program.nodes:
            named = list(node.names_of("tool"))
            for name in BUILT_IN:
                if allowed(name, named):
                    needs.packages.update(PACKAGES.get(BUILT_IN[name], ()))
    modules -= {*sys.stdlib_module_names, "stepwire"}
    installed = packages_distributions() if modules else {}
    needs.packages.update(name for module in modules for name in installed.get(module, ()))
    needs.unknown.update(modules - installed.keys())
    return needs
