"""The graphs that a server offers. They are read once, at its start."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from stepwire.errors import GraphError, UsageError, suggestion
from stepwire.graph.program import Program, load_program
from stepwire.runs.hosting.refusals import NotFound
from stepwire.runs.hosting.uploads import UPLOAD_SCHEMA
from stepwire.values import JsonSchema, brief, digest


class ServedGraph:
    def __init__(self, path: Path, server: str) -> None:
        self.name = path.stem
        try:
            self.program: Program = load_program(path)
        except GraphError as error:
            raise UsageError(f"Cannot serve {path}:\n{error}") from None
        self.mark = digest([server, str(path.resolve())])[:16]
        """Labels its runs. It stays the same after a restart, on any port and after any edit."""

    @property
    def description(self) -> str:
        return self.program.graph.description or self.program.name

    def inputs_schema(self, file: JsonSchema = UPLOAD_SCHEMA) -> JsonSchema:
        properties: dict[str, JsonSchema] = {}
        for name, key in self.program.inputs.items():
            schema = properties[name] = key.value_schema(file)
            wanted = schema.get("type", [])
            types = wanted if isinstance(wanted, list) else [wanted]
            if key.has_default and key.initial is None:
                if types and "null" not in types:
                    schema["type"] = [*types, "null"]
                if None not in schema.get("enum", [None]):
                    schema["enum"] = [*schema["enum"], None]
            if "array" in types:
                schema.setdefault("items", {})  # Some model providers refuse a tool whose array does not say.
            if key.has_default:
                schema["default"] = key.initial
        required = [name for name, key in self.program.inputs.items() if key.required]
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


class Graphs:
    def __init__(self, paths: Sequence[Path], server: str = "") -> None:
        self._by_name: dict[str, ServedGraph] = {}
        for path in paths:
            graph = ServedGraph(path, server)
            if (other := self._by_name.setdefault(graph.name, graph)).mark != graph.mark:
                raise UsageError(f"{other.program.root_path} and {path} would both be '{graph.name}'. Rename one.")
        self.by_mark = {graph.mark: graph for graph in self}

    def __iter__(self) -> Iterator[ServedGraph]:
        return iter(self._by_name.values())

    def __len__(self) -> int:
        return len(self._by_name)

    def find(self, name: str | None) -> ServedGraph:
        """By its file's name, or else by the name in the file. None stands for the only one."""
        found = [graph for graph in self if name in (None, graph.name)] or [
            graph for graph in self if name in (graph.program.name, graph.program.file)
        ]
        if len(found) == 1:
            return found[0]
        known = f" Served: {', '.join(self._by_name)}."
        if found:
            raise UsageError(f"Say which graph to run.{known}")
        raise NotFound(f"There is no graph {brief(name)}.{suggestion(str(name)[:100], self._by_name) or known}")
