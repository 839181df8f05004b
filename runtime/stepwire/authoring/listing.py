"""What a workspace holds, for a model that has just arrived."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from stepwire.authoring import guide
from stepwire.authoring.reports import SHORT_ID
from stepwire.authoring.workspace import Workspace
from stepwire.errors import Failure, UsageError
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import source_path
from stepwire.journal.summaries import RunSummary
from stepwire.services.tools.catalog import file_tools
from stepwire.values.updates import as_dict

_MOST_FILES, _MOST_TOOL_FILES, _MOST_RUNS = 60, 15, 10


def folder_text(workspace: Workspace) -> str:
    files = workspace.files()
    graphs = [path for path in files if workspace.is_graph(path)]
    scripts = [path for path in files if path.suffix == ".py"][:_MOST_TOOL_FILES]
    others = [workspace.name_of(path) for path in files if path not in graphs and path not in scripts]
    sections = {
        "Graphs": [_graph_line(workspace, path) for path in graphs[:_MOST_FILES]],
        "Python files": [line for path in scripts for line in _tool_lines(workspace, path)],
        "Other files": [", ".join(others[:_MOST_FILES]) + ", …" * (len(others) > _MOST_FILES)] if others else [],
        "Latest runs, newest first": [run_line(workspace, run) for run in workspace.runs(_MOST_RUNS)],
    }
    text = "\n".join(f"{title}:\n  " + "\n  ".join(lines) for title, lines in sections.items() if lines)
    return text or "The folder is empty. Call edit to make a graph."


def _graph_line(workspace: Workspace, path: Path) -> str:
    graph = GraphIndex(workspace.read(path))
    takes, gives = (", ".join(names) or "nothing" for names in (graph.inputs(), graph.outputs()))
    return f"{workspace.name_of(path)}: {len(graph.nodes)} nodes; takes {takes}; gives {gives}"


def _tool_lines(workspace: Workspace, path: Path) -> Iterator[str]:
    yield workspace.name_of(path)
    with suppress(Failure):
        yield from (f"  {guide.signature(tool)}" for tool in file_tools(path.stem, path)[:20])


def run_line(workspace: Workspace, run: RunSummary) -> str:
    error = f" at {run.error.get('node')}: {run.error['message'][:150]}" if run.error else ""
    whose = "a model's trial" if "trial" in run.labels else "the user's"
    graph = workspace.name_of(workspace.graph_of(run))
    return f"{run.run[:SHORT_ID]} ({graph}, {whose}; inputs {run.inputs[:100] or 'none'}) {run.status}{error}"


def python_topic(workspace: Workspace, name: str) -> str | None:
    """Describes `shop.py`, `shop.*` or `shop.refund`. None if the name is not of a Python file or its tools."""
    if name.endswith(".py"):
        return guide.python_tools(Path(name).stem, workspace.locate(name))
    source, _, function = name.partition(".")
    file = next((file for known, file in _sources(workspace) if known == source), None)
    return guide.python_tools(source, file, function.strip("*")) if file else None


def _sources(workspace: Workspace) -> Iterator[tuple[str, Path]]:
    """Python files by the names that graphs give them, and then by their own."""
    files = workspace.files()
    for path in filter(workspace.is_graph, files):
        for name, source in GraphIndex(workspace.read(path)).mapped("tools").items():
            file = as_dict(source).get("python")
            if isinstance(file, str) and workspace.reaches(found := source_path(path.parent, file)):
                yield name, found
    yield from ((path.stem, path) for path in files if path.suffix == ".py")


def beginning_of(path: Path, most: int = 3_500) -> str:
    """Of a text file, such as a table whose columns a graph must know."""
    if not path.is_file():
        raise UsageError(f"{path.name} is not a file. Call read with no path to list the files.")
    with path.open("rb") as file:
        data = file.read(most + 1)
    if b"\0" in data or data.startswith(b"%PDF"):
        raise UsageError(f"{path.name} is not plain text. To see it, run a graph that calls read_file on it.")
    return data[:most].decode(errors="replace") + f"\n… ({path.stat().st_size:,} bytes in all)" * (len(data) > most)
