"""All that the palette and the node menu offer: node types, tools and patterns."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from stepwire.graph.editing.document_pattern import DOCUMENTS_TO_WORKBOOK
from stepwire.graph.editing.node_kinds import NodeKind, all_kinds, kind_of
from stepwire.graph.editing.patterns import KNOWLEDGE, PATTERNS, Pattern
from stepwire.graph.node import Node
from stepwire.services.tools.builtin import BUILT_IN
from stepwire.services.tools.tool import ToolInfo
from stepwire_studio.shell.rows import Entry

BUILT_IN_TOOLS = "Built-in tools"
FIRST_CATEGORIES = ["Model", "Tools", "Data", "Flow", "Patterns", BUILT_IN_TOOLS]
_TOOL_LOOKS = {
    "http_get": ("web", "http get url fetch api rest web page scrape download"),
    "http_request": ("swap-horizontal", "http request post put api rest webhook curl send upload form"),
    "web_search": ("search-web", "web search google internet tavily brave"),
    "read_file": ("file-document-outline", "pdf file read document extractor loader word docx powerpoint html ocr"),
    "get_file": ("paperclip", "attachment picture image binary"),
    "read_csv": ("table", "csv excel xlsx spreadsheet workbook table rows"),
    "write_table": ("table-edit", "export save csv excel xlsx spreadsheet workbook table"),
    "list_files": ("folder-outline", "directory folder glob"),
    "search_files": ("file-search-outline", "documents search semantic knowledge retrieval rag pdf"),
    "write_file": ("content-save-outline", "save write export"),
    "calculator": ("calculator", "math maths arithmetic"),
    "date_time": ("calendar-clock", "date time now today clock"),
}
"""An icon, and the words that people who know other editors look for."""


class Offer(NamedTuple):
    what: NodeKind | Pattern | str
    """A text is the name of a tool."""
    category: str
    looks: Entry

    @property
    def key(self) -> str:
        """Stands for it in a drag."""
        return f"{self.category}/{self.looks.title}"

    def entry(self, add: Callable[["Offer"], object]) -> Entry:
        return self.looks._replace(run=partial(add, self))


def offers(tools: Mapping[str, ToolInfo] | None = None) -> list[Offer]:
    """The most used first. Without `tools`, which take a while to load, the built-in ones have no description."""
    kinds = sorted(all_kinds(), key=lambda kind: ((kind.model or Node).palette_order, kind.role is not None))
    names = dict.fromkeys([*(name for name in _TOOL_LOOKS if name in BUILT_IN), *BUILT_IN, *(tools or ())])
    return [
        *map(_of_kind, kinds),
        _of_pattern(KNOWLEDGE, "Data", "teal"),
        _of_pattern(DOCUMENTS_TO_WORKBOOK, "Data", "teal"),
        *(_of_pattern(pattern, "Patterns", "amber") for pattern in PATTERNS),
        *(_of_tool(name, tools[name].description if tools and name in tools else "") for name in names),
    ]


def _of_kind(kind: NodeKind) -> Offer:
    words = f"{(kind.model or Node).palette_words} {kind.type}"
    return Offer(kind, kind.category, Entry(kind.label, None, kind.description, kind.icon, kind.hue, "", words))


def _of_pattern(pattern: Pattern, category: str, hue: str) -> Offer:
    looks = Entry(pattern.title, None, pattern.description, pattern.icon, hue, "", f"{pattern.words} pattern")
    return Offer(pattern, category, looks)


def _of_tool(name: str, description: str) -> Offer:
    kind, about = kind_of("tool"), " ".join(description.partition("\n\n")[0].split())
    icon, words = _TOOL_LOOKS.get(name, (kind.icon, ""))
    category = BUILT_IN_TOOLS if name in BUILT_IN else "This graph's tools"
    return Offer(name, category, Entry(name, None, about, icon, kind.hue, "", words))
