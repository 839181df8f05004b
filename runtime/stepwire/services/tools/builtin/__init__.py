"""The tools that every graph has. Those that reach files or hosts get the attempt, to read the graph's `access`."""

from __future__ import annotations

from functools import cache, lru_cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from stepwire.graph.model import Access
from stepwire.values import digest

if TYPE_CHECKING:
    from stepwire.services.tools.python import FunctionTool

BUILT_IN = {
    "calculator": "calculator",
    "date_time": "dates",
    "http_get": "web",
    "http_request": "web",
    "web_search": "web_search",
    "read_file": "files",
    "read_csv": "files",
    "get_file": "files",
    "list_files": "files",
    "search_files": "knowledge",
    "write_file": "files",
    "write_table": "files",
}
"""Each tool's module."""

_BOUNDS = {"web": "hosts", "files": "folder", "knowledge": "folder"}
NEEDS = {name: _BOUNDS[module] for name, module in BUILT_IN.items() if module in _BOUNDS}
"""The part of the graph's `access` that bounds a tool."""

TAKES_FILE_VALUES = frozenset({"read_file", "read_csv"})
"""Given one, these need no folder."""

WRITES_FILES = frozenset({"write_file", "write_table"})
"""Every other file tool only reads: the file that its `path` names, or else the whole folder."""

DOCUMENT_PACKAGES = [
    "chardet",
    "firecrawl-anydoc",
    "html-to-markdown",
    "pillow",
    "pypdfium2",
    "python-calamine",
    "xlsxwriter",
]
_SEARCH_PACKAGES = [
    "filelock",
    "gguf",
    "huggingface-hub",
    "numpy",
    "onnx",
    "onnxruntime",
    "PyStemmer",
    "snowballstemmer",
    "tokenizers",
    "tqdm",
]
PACKAGES = {
    "web": ["httpx", *DOCUMENT_PACKAGES],
    "web_search": ["keyring", "litellm"],
    "dates": ["tzdata"],
    "files": DOCUMENT_PACKAGES,
    "knowledge": DOCUMENT_PACKAGES + _SEARCH_PACKAGES,
}
"""The distributions that a module needs."""


@cache
def built_in(name: str) -> FunctionTool:
    from stepwire.services.tools.python import FunctionTool  # The studio reads the tables above at launch.

    return FunctionTool(
        resolve_name(f"{__name__}.{BUILT_IN[name]}:{name}"), takes_attempt=name in NEEDS or name == "web_search"
    )


@lru_cache(maxsize=256)
def _bounded(name: str, reach: str) -> FunctionTool:
    from stepwire.services.tools.python import FunctionTool

    tool = FunctionTool(built_in(name).function, takes_attempt=True)
    tool.version = reach
    return tool


def built_in_with(name: str, access: Access) -> FunctionTool:
    """The part of `access` that bounds the tool is its version, so answers from another folder or host are not used."""
    return _bounded(name, digest(getattr(access, NEEDS[name]))) if name in NEEDS else built_in(name)
