"""The graph's own files in an export: which they are, where each goes, and that none gives anything away."""

from __future__ import annotations

import ast
import copy
import mmap
import os
import re
import shutil
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from stepwire.errors import UsageError
from stepwire.graph.file import Document, document_text
from stepwire.graph.program import Program, from_bundle
from stepwire.graph.templates import texts_in
from stepwire.graph.validation import SECRET
from stepwire.services.secrets import Secrets
from stepwire.services.tools.needs import tool_needs
from stepwire.services.tools.sources import source_path
from stepwire.values import Json

MANIFEST = ".stepwire-export.json"
MAX_FILES = 100_000
_CREDENTIAL_FILE = re.compile(
    r"secret|credential|password|token(?!iz)|api_?key|^id_(rsa|ed25519)|\.(pem|key|p12|env)$", re.I
)
_CREDENTIAL_SETTING = re.compile(r"(authorization|cookie|password|secret|token|(^|api|[_-])key)$", re.I)
_NOT_DATA = re.compile(r"^(__pycache__|node_modules|venv)$|\.test\.json$|\.stepwire-run$|-shm$")
_SHORTEST_SECRET = 6
"""A shorter value would be found by chance."""


class Contents:
    """Files keep their places relative to each other. Those named by an absolute path move under `external`."""

    def __init__(self, program: Program, target: Path) -> None:
        self.notes: list[str] = []
        self.commands: set[str] = set()
        self._program, self._target = program, target
        self._root = Path(os.path.normpath(program.folder))
        self._external: dict[Path, str] = {}
        bundle = copy.deepcopy(program.bundle())
        self._documents = {source_path(self._root, file): document for file, document in bundle["files"].items()}
        references = [found for path, document in self._documents.items() for found in self._references(document, path)]
        for holder, key, named, file in references:
            if isinstance(key, int):  # Only a relative word of a server's command line is seen to be a script.
                holder[key] = os.path.relpath(named, file.parent)
        self.needs = tool_needs(from_bundle(bundle))
        self._files, self._folders = set(self.needs.files), set[Path]()
        for data in sorted(self.needs.data):
            self._take_data(data)
        for script in sorted(path for path in self._files if path.suffix == ".py"):
            texts, above = _texts_of(script), script.parent.parent
            self._take_mentioned(texts, script.parent)
            # Tools in a folder of their own often keep their data beside that folder.
            if above.is_relative_to(self._root):
                self._take_mentioned(texts, above)
            elif above == self._root.parent and script.parent != self._root:
                self._take_mentioned([text for text in texts if "." in text], above)  # A word may name another project.
        for part in program.family.values():
            for node in part.nodes:
                self._take_mentioned([text for _, text in texts_in(getattr(node, "args", None))], part.folder)
        everything = (*self._documents, *self._files, *self._folders)
        self._base = Path(
            os.path.commonpath(
                [
                    self._root,
                    *(
                        path.parent if path not in self._folders else path
                        for path in everything
                        if not self._outside(path)
                    ),
                ]
            )
        )
        for holder, key, named, file in references:
            holder[key] = Path(os.path.relpath(self._placed(named), self._placed(file).parent)).as_posix()
        self.graph = self._placed(self._root / program.file).as_posix()

    def write(self, folder: Path) -> list[str]:
        secrets = Secrets()
        names = self._program.family_secrets
        values = {name: value.encode() for name in names if len(value := secrets.find(name) or "") >= _SHORTEST_SECRET}
        for path in self._folders:
            (folder / self._placed(path)).mkdir(parents=True, exist_ok=True)
        sources = sorted({*self._documents, *self._files})
        for path in sources:
            copied = folder / self._placed(path)
            copied.parent.mkdir(parents=True, exist_ok=True)
            if path in self._documents:
                copied.write_bytes(document_text(self._documents[path]).encode())
            else:
                shutil.copy(path, copied)
            if name := _secret_in(copied, values):
                raise UsageError(
                    f"{path} holds the value of the secret {name}. Take it out of the file, and export again."
                )
        return [self._placed(path).as_posix() for path in sources]

    def _references(self, document: Document, file: Path) -> Iterator[tuple[Json, str | int, Path, Path]]:
        """Each absolute path in a graph: what holds it and under which key, the path, and the graph's file."""
        places: list[tuple[Json, str | int]] = [(document.get("access") or {}, "folder")]
        for name, source in document.get("tools", {}).items():
            places += [(source, "python"), *((source["data"], place) for place in range(len(source.get("data", ()))))]
            if server := source.get("mcp"):
                places += self._server_paths(name, server, file.parent)
        for node in document["nodes"]:
            if isinstance(node.get("graph"), dict):
                yield from self._references(node["graph"], file)
            elif node["type"] == "subgraph":
                places.append((node, "graph"))
        for holder, key in places:
            text = holder.get(key) if isinstance(holder, dict) else holder[key]
            if text and Path(text).is_absolute():
                path = Path(os.path.normpath(text))
                if not path.is_relative_to(self._root) and not self._outside(path):
                    self._external[path if path.is_dir() else path.parent] = str(len(self._external) + 1)
                yield holder, key, path, file

    def _server_paths(self, name: str, server: dict[str, Json], folder: Path) -> Iterator[tuple[Json, str | int]]:
        for setting, value in (server.get("env", {}) | server.get("headers", {})).items():
            if value and _CREDENTIAL_SETTING.search(setting) and not SECRET.search(value):
                raise UsageError(
                    f"The MCP server '{name}' has its {setting} written in the graph. "
                    "Declare a secret, and write {{ secrets.NAME }} in its place."
                )
        command = Path(server.get("command") or "")
        if command.is_absolute():
            server["command"] = "python" if command.name.lower().startswith("python") else command.name
        if command.name and not source_path(folder, server["command"]).is_file() and "python" not in server["command"]:
            self.commands.add(server["command"])
        for place, word in enumerate(server.get("args", ())):
            if not Path(word).is_absolute():
                continue
            if os.path.isfile(word) and not _CREDENTIAL_FILE.search(Path(word).name):  # noqa: PTH113
                yield server["args"], place
            elif os.path.exists(word):  # noqa: PTH110
                raise UsageError(
                    f"The MCP server '{name}' is given {word}, a path of this machine. Make it relative to the graph "
                    "and list it in that source's data, or write {{ secrets.NAME }} and set it on each machine."
                )

    def _take_data(self, path: Path) -> None:
        if path.is_file():
            self._files.update(found for found in (path, path.with_name(f"{path.name}-wal")) if found.is_file())
            return
        if not path.is_dir():
            self.notes.append(f"{path.name} does not exist, so it was not exported.")
            return
        for folder, inner, files in os.walk(path):
            self._folders.add(Path(folder))
            inner[:] = [name for name in inner if self._may_take(Path(folder, name))]
            self._files.update(found for name in files if self._may_take(found := Path(folder, name)))
            if len(self._files) > MAX_FILES:
                raise UsageError(f"With {path}, the export would take more than the limit of {MAX_FILES:,} files.")

    def _take_mentioned(self, texts: list[str], folder: Path) -> None:
        """A text in a tool's code or arguments that names a file or folder beside it is taken to be its data."""
        bases = {self._root, Path(os.path.normpath(folder))}
        for text in texts:
            if len(text) > 200 or not re.fullmatch(r"[\w./\\ *+()&,@-]+", text) or not re.search(r"\w", text):
                continue
            for path in {source_path(base, text) for base in bases}:
                if bases.isdisjoint(path.parents):
                    continue
                for found in islice(path.parent.glob(re.sub(r"\*+", "*", path.name)), MAX_FILES):
                    if found not in self._files and self._may_take(found):
                        self._take_data(found)

    def _may_take(self, path: Path) -> bool:
        """For files that the graph does not name one by one."""
        if _NOT_DATA.search(path.name) or path.resolve() == self._target or (path / MANIFEST).exists():
            return False
        if path.name.startswith(".") or _CREDENTIAL_FILE.search(path.name) or path.is_symlink():
            note = f"{path.name} was left out as hidden, a link or a likely credential. To take it, list it in data."
            if note not in self.notes and path not in self._files and not path.name.startswith((".git", ".DS_")):
                self.notes.append(note)
            return False
        return path.is_file() or path.is_dir()

    def _outside(self, path: Path) -> Path | None:
        if path.is_relative_to(self._root):
            return None
        return next((anchor for anchor in self._external if path.is_relative_to(anchor)), None)

    def _placed(self, path: Path) -> Path:
        if anchor := self._outside(path):
            return Path("external", self._external[anchor], path.relative_to(anchor))
        return Path("graph", os.path.relpath(path, self._base))


def _texts_of(script: Path) -> list[str]:
    """Its texts, with an f-string such as f"prompt_{language}.txt" as a pattern too."""
    texts = set()
    for node in ast.walk(ast.parse(script.read_bytes())):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            texts.add(node.value)
        elif isinstance(node, ast.JoinedStr):
            pattern = "".join(str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values)
            # One that is open at either end would match files that have nothing to do with it.
            texts.update([pattern] if re.fullmatch(r"[^*].*\.\w+", pattern) else [])
    return sorted(texts)


def _secret_in(path: Path, values: dict[str, bytes]) -> str | None:
    if not values or not path.stat().st_size:
        return None
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return next((name for name, value in values.items() if data.find(value) >= 0), None)
