"""The packages that one graph needs, pinned to the versions that are installed here."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from importlib.metadata import PackageNotFoundError, distribution, entry_points, packages_distributions
from importlib.util import find_spec
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from stepwire.graph.program import Program
from stepwire.headless.export.models import ModelUse
from stepwire.services.tools.builtin import DOCUMENT_PACKAGES
from stepwire.services.tools.needs import ToolNeeds
from stepwire.services.tools.sources import module_of

_ALWAYS = ("chardet", "filelock", "jinja2", "platformdirs", "pydantic", "python-calamine", "rich", "xlsxwriter")
_SERVING = ("fastapi", "httptools", "httpx", "mcp", "prometheus-client", "python-multipart", "sse-starlette", "uvicorn")


def pinned_requirements(program: Program, needs: ToolNeeds, models: ModelUse) -> tuple[list[str], list[str]]:
    """The lines of requirements.txt, and notes on what could not be pinned."""
    wanted = {*_ALWAYS, *needs.packages, *models.packages, *_for_nodes(program), *_for_servers(program)}
    if "pypdfium2" in wanted and find_spec("rapidocr"):  # Scans that are read here are to be read there too.
        wanted |= {"rapidocr", "onnxruntime"}
    notes = [
        f"A tool imports '{name}', which is not installed here. Add it to requirements.txt."
        for name in sorted(needs.unknown)
    ]
    types = {node.type for node in program.family_nodes}
    for entry in entry_points(group="stepwire.nodes"):
        if entry.name in types and entry.dist:
            wanted.add(entry.dist.name)
            notes.append(
                f"The node type '{entry.name}' comes from {entry.dist.name}, which the other machine must install."
            )
    lines, missing = _closure(wanted)
    return lines, notes + [f"{name} is not installed here, so its version is not pinned." for name in missing]


def serving_requirements(for_running: list[str]) -> list[str]:
    """What `serve` needs on top. A package that is not installed here is listed without a version."""
    wanted = [*_SERVING, "markdown-it-py", *DOCUMENT_PACKAGES]  # The web pages show Markdown and documents.
    return ["-r requirements.txt", *(line for line in _closure(wanted)[0] if line not in for_running)]


def _for_nodes(program: Program) -> Iterator[str]:
    for part in program.family.values():
        if part.secrets:
            yield "keyring"
        if any(trigger.kind == "cron" for trigger in part.graph.triggers.values()):
            yield from ("cronsim", "tzdata")
        if part.plan.rounds:
            yield "networkx"
    for node in program.family_nodes:
        yield from node.needs_to_run().packages


def _for_servers(program: Program) -> Iterator[str]:
    """The installed package behind a server's command, or behind `python -m`."""
    for part in program.family.values():
        for server in filter(None, (source.mcp for source in part.tools.values())):
            scripts = entry_points(group="console_scripts", name=Path(server.command or "").stem)
            yield from (script.dist.name for script in scripts if script.dist)
            if module := module_of(server):
                yield from packages_distributions().get(module.partition(".")[0], ())


def _closure(wanted: Iterable[str]) -> tuple[list[str], list[str]]:
    """A pinned line for each of these packages and all that they need, and the names of those that are not installed.

    A package that is needed only on some systems keeps that marker, and passes it on to what it needs.
    """
    pending = deque((Requirement(name), "") for name in sorted(wanted))
    seen: set[tuple[str, frozenset[str], str]] = set()
    pins: dict[str, tuple[str, set[str]]] = {}
    missing = []
    while pending:
        requirement, condition = pending.popleft()
        name = canonicalize_name(requirement.name)
        if name == "stepwire" or (visit := (name, frozenset(requirement.extras), condition)) in seen:
            continue
        seen.add(visit)
        try:
            installed = distribution(name)
        except PackageNotFoundError:
            missing.append(name)
            pins[name] = name, {condition}
            continue
        pins.setdefault(name, (f"{name}=={installed.version}", set()))[1].add(condition)
        for needed in map(Requirement, installed.requires or ()):
            marker = needed.marker
            if marker is None or any(marker.evaluate({"extra": extra}) for extra in ("", *requirement.extras)):
                pending.append((needed, str(marker) if marker and "extra" not in str(marker) else condition))
    lines = [
        pin if "" in when else f"{pin} ; {' or '.join(f'({one})' for one in sorted(when))}"
        for pin, when in pins.values()
    ]
    return sorted(lines), sorted(set(missing))
