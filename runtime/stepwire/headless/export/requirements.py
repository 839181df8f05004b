"""The packages that one graph needs, pinned to the versions that are installed here."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from importlib.metadata import PackageNotFoundError, distribution, entry_points, packages_distributions
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from stepwire.graph.program import Program
from stepwire.services.tools.needs import ToolNeeds
from stepwire.services.tools.sources import module_of
from stepwire.settings import EMBEDDED_MODEL, EMBEDDING_MODEL, LOCAL, default_model, load_settings

_ALWAYS = ("jinja2", "platformdirs", "pydantic", "rich", "filelock")
_FETCHING = ("huggingface-hub", "numpy", "tqdm")
_EMBEDDED = (*_FETCHING, "gguf", "httpx", "xllamacpp")
_EMBEDDING = (*_FETCHING, "onnxruntime", "tokenizers")
_PROVIDERS = ("litellm", "keyring")
_SERVING = ("fastapi", "httptools", "httpx", "mcp", "prometheus-client", "sse-starlette", "uvicorn")
_STRUCTURED = ("json-repair", "jsonschema", "referencing")


class ModelUse(NamedTuple):
    default: str | None
    """The provider's model that the export uses where a node names none; None for the embedded one."""
    has_open_nodes: bool
    packages: set[str]
    notes: list[str]

    @property
    def downloads(self) -> bool:
        return "huggingface-hub" in self.packages


def model_use(program: Program) -> ModelUse:
    settings, packages, notes, named = load_settings(), set[str](), [], set[str | None]()
    for node in program.family_nodes:
        for kind, known in node.preflight():
            if kind == "model":
                named |= {known.get("model"), *known.get("fallbacks", ())}
            elif kind == "embedding":
                packages.update(_EMBEDDING)
        if node.type == "memory" and getattr(node, "query", None) and getattr(node, "by", None) == "both":
            packages.update(_EMBEDDING)
    if "onnxruntime" in packages and settings.embedding_model not in (None, EMBEDDING_MODEL):
        notes.append("Settings stay on this machine, so the export uses the default embedding model.")
    default = None
    if None in named:
        packages.update(_PROVIDERS)  # So that --model can choose any provider.
        chosen = settings.profile(default_model()).model
        default = None if chosen == EMBEDDED_MODEL or _is_on_disk(chosen) else chosen
        if chosen != default_model() or _is_on_disk(chosen):
            notes.append(
                f"Your model settings stay on this machine. The export uses {default or 'the embedded model'}."
            )
    for name in sorted(filter(None, named)):
        if name in settings.profiles or _is_on_disk(name):
            notes.append(f"The graph names the model '{name}', which the other machine must have too.")
    for model in named:
        is_local = settings.profile(model or default or EMBEDDED_MODEL).model.startswith(LOCAL)
        packages.update(_EMBEDDED if is_local else _PROVIDERS)
    return ModelUse(default, None in named, packages, notes)


def pinned_requirements(program: Program, needs: ToolNeeds, models: ModelUse) -> tuple[list[str], list[str]]:
    """The lines of requirements.txt, and notes on what could not be pinned."""
    wanted = {*_ALWAYS, *needs.packages, *models.packages, *_for_nodes(program), *_for_servers(program)}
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
    return ["-r requirements.txt", *(line for line in _closure(_SERVING)[0] if line not in for_running)]


def _is_on_disk(model: str) -> bool:
    return model.startswith(LOCAL) and Path(model.removeprefix(LOCAL)).expanduser().exists()


def _for_nodes(program: Program) -> Iterator[str]:
    for part in program.family.values():
        yield from ["keyring"] * bool(part.secrets)
        yield from ["networkx"] * bool(part.plan.rounds)
    for node in program.family_nodes:
        agent = bool(getattr(node, "tools", None))
        if agent or getattr(node, "output_schema", None) is not None or getattr(node, "by", None) == "model":
            yield from _STRUCTURED
        if agent or getattr(node, "allow", None):
            yield "rapidfuzz"
        if node.type == "memory":
            yield "numpy"


def _for_servers(program: Program) -> Iterator[str]:
    """The installed package behind a server's command, or behind `python -m`."""
    for part in program.family.values():
        for server in filter(None, (source.mcp for source in part.tools.values())):
            scripts = entry_points(group="console_scripts", name=Path(server.command or "").stem)
            yield from (script.dist.name for script in scripts if script.dist)
            if module := module_of(server):
                yield from packages_distributions().get(module.partition(".")[0], ())


def _closure(wanted: Iterable[str]) -> tuple[list[str], list[str]]:
    """A package that is needed only on some systems keeps that condition, and so does all that it needs."""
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
