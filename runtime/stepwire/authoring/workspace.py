"""The folder in which a model works, and the limits of what it may read, change and run there."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from stepwire.errors import UsageError, suggestion
from stepwire.graph.editing import paths, splicing
from stepwire.graph.editing.nesting import walk
from stepwire.graph.file import Document, read_bytes, read_document, source_path, watched_path
from stepwire.graph.program import Program, build_program
from stepwire.home import config_folder, data_folder, write_atomically, writing
from stepwire.journal.store import StoredRun, default_journal
from stepwire.journal.summaries import RunSummary
from stepwire.values import brief

_NOT_GRAPHS = (".test.json", ".eval.json")
_NOT_LISTED = ("node_modules", "__pycache__", "venv")
_MOST_FILES = 5_000
_RUNS_SEARCHED = 500


@dataclass(frozen=True)
class Permissions:
    """What the user lets a model's runs do for real. Each is named as its `--allow-` option is."""

    effects: bool = False
    """Calls that may change things."""
    network: bool = False
    """Hosts, web search, and MCP servers at an address."""
    code: bool = False
    """MCP commands, and Python that was written after the start."""
    secrets: bool = False


class Workspace:
    def __init__(self, folder: Path, permissions: Permissions) -> None:
        if not folder.is_dir():
            raise UsageError(f"There is no folder {folder}.")
        self.root, self.permissions, self._began = folder.resolve(), permissions, time.time()

    def holds(self, path: Path) -> bool:
        """Whether it lies in the folder, links followed, and is neither hidden nor among Stepwire's own data."""
        # First by its text, because on Windows even looking at a path can reach another machine.
        if not Path(os.path.normpath(path)).is_relative_to(self.root):
            return False
        try:
            real = path.resolve()
        except (OSError, ValueError, RuntimeError):
            return False
        own = [place for place in (data_folder().resolve(), config_folder().resolve()) if self._shows(place)]
        return self._shows(real) and not any(real.is_relative_to(one) or one.is_relative_to(real) for one in own)

    def _shows(self, real: Path) -> bool:
        return real.is_relative_to(self.root) and not any(p.startswith(".") for p in real.relative_to(self.root).parts)

    def locate(self, name: str) -> Path:
        if not self.holds(path := source_path(self.root, name)):
            raise UsageError(f"{brief(name, 200)} is outside the folder, or hidden. Give a path within the folder.")
        return path

    def is_new(self, file: Path) -> bool:
        """Whether it was written after the start, perhaps by a coding agent with tools of its own."""
        status = file.stat()
        return max(status.st_mtime, status.st_ctime) > self._began

    def name_of(self, path: Path) -> str:
        return paths.named_from(self.root, path)

    def files(self) -> list[Path]:
        def found() -> Iterator[Path]:
            for folder, inner, names in os.walk(self.root):
                inner[:] = sorted(name for name in inner if not name.startswith(".") and name not in _NOT_LISTED)
                yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))

        return [path for path in islice(found(), _MOST_FILES) if self.holds(path)]

    def data_file(self, name: str) -> Path:
        """A file or folder whose content the model may see, or give to a run."""
        if not (path := self.locate(name)).exists():
            raise UsageError(f"There is no file {brief(name, 200)}.{suggestion(name, map(self.name_of, self.files()))}")
        return path

    def graph_path(self, name: str) -> Path:
        """The file need not exist yet. With no name, the folder's only graph is meant."""
        if not name:
            graphs = [path for path in self.files() if self.is_graph(path)]
            if len(graphs) != 1:
                known = f"The graphs are: {', '.join(map(self.name_of, graphs[:30]))}." if graphs else "There is none."
                raise UsageError(f"Name a graph file, such as triage.json. {known}")
            return graphs[0]
        path = self.locate(name if Path(name).suffix else f"{name}.json")
        if path.suffix != ".json" or path.name.endswith(_NOT_GRAPHS):
            raise UsageError(f"{brief(name, 200)} is not the name of a graph file, such as triage.json.")
        return path

    def is_graph(self, path: Path) -> bool:
        try:
            return path.suffix == ".json" and not path.name.endswith(_NOT_GRAPHS) and bool(self.read(path))
        except UsageError:
            return False

    def has(self, path: Path) -> bool:
        return path.exists()

    def read(self, path: Path) -> Document:
        if not path.is_file():
            hint = suggestion(self.name_of(path), map(self.name_of, self.files()))
            raise UsageError(f"There is no graph {self.name_of(path)}.{hint or ' Call edit to make it.'}")
        return read_document(path)

    def write(self, path: Path, graph: Document, before: Document) -> None:
        """The file keeps its formatting wherever it is unchanged."""
        content = splicing.file_content(graph, before, read_bytes(path) if path.exists() else None)
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)

    def reaches(self, path: Path, *, as_access: bool = False) -> bool:
        """Whether a graph may name it: as the folder of its `access`, or else as a subgraph or a tool file."""
        return self.holds(path)

    def stray_paths(self, graph: Document, path: Path) -> list[str]:
        """What the graph and those that it includes name beyond reach. The words of a command are for `guard`."""
        return [
            text
            for _, level in walk(graph, path.parent)
            for (part, *setting), text in paths.own_paths(level.graph)
            if not (part == "tools" and setting[1] == "mcp")
            and not self.reaches(
                watched_path(level.folder, text.replace("\0", "")), as_access=part in ("access", "triggers")
            )
        ]

    def admit(self, graph: Document, path: Path) -> None:
        """Raise UsageError for a graph that must not run here."""
        if stray := self.stray_paths(graph, path):
            raise UsageError(f"{self.name_of(path)} cannot run here. {stray_message(stray)}")

    def program(self, path: Path) -> Program:
        """The graph, ready to run."""
        self.admit(graph := self.read(path), path)
        return build_program(graph, path)

    def for_model(self, text: str) -> str:
        """What the model is shown of a tool's result."""
        return text

    def way_to_allow(self, permission: str) -> str:
        """A sentence for the model, about a call that needs one of the `Permissions`."""
        return f" For the real call, the user must start `stepwire mcp` with --allow-{permission}."

    def runs(self, most: int) -> list[RunSummary]:
        """The latest runs of the graphs here, newest first."""
        return list(islice(filter(self._is_own, default_journal().runs(_RUNS_SEARCHED)), most))

    def open_run(self, run: str) -> StoredRun:
        """The refusal is the same whether the run is another folder's or does not exist."""
        journal = default_journal()
        try:
            found = self.runs(1) if run == "last" else list(filter(self._is_own, [journal.summary(run)]))
        except UsageError:
            found = []
        if not found:
            raise UsageError(f"There is no run {brief(run)} of a graph here. Call read with no path to list the runs.")
        return journal.open(found[0].run)

    def graph_of(self, run: RunSummary) -> Path:
        path = Path(run.path or "")
        return path.parent.resolve() / path.name

    def _is_own(self, run: RunSummary) -> bool:
        return run.path is not None and "imported" not in run.labels and self.holds(self.graph_of(run))


def stray_message(stray: list[str]) -> str:
    named = ", ".join(brief(text, 200) for text in stray[:5])
    return f"It names {named}, outside the folder or hidden. Use paths within the folder, relative to the graph file."
