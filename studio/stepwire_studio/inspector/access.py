"""What the built-in tools may reach: a folder, and hosts."""

from functools import partial
from typing import Any

from stepwire.graph.editing import tool_setup
from stepwire.values.updates import as_list
from stepwire_studio import dialogs
from stepwire_studio.document import Document
from stepwire_studio.forms import Assist, Editor
from stepwire_studio.forms.base import small
from stepwire_studio.forms.rows import ListEditor
from stepwire_studio.forms.simple import LineEditor, Toggle
from stepwire_studio.inspector.sources import relative
from stepwire_studio.inspector.subject import Subject

ANY_PUBLIC_HOST = "*"


class HostsEditor(Editor):
    takes = (list,)

    def __init__(self, assist: Assist) -> None:
        super().__init__(spacing=4)
        self._any = Toggle("Any public host")
        self._any.name_for_readers("Any public host")
        self._named = ListEditor(partial(LineEditor, assist, "Such as api.example.com or localhost:8000", ""), "host")
        self._any.edited.connect(lambda is_on: self._join(is_on, self._named.value, False))
        self._named.edited.connect(lambda hosts, typing: self._join(self._any.value, hosts, typing))
        self.column.addWidget(self._any)
        self.column.addWidget(small("That never includes this machine or a private network. Name those below."))
        self.hold(self._named)

    def name_for_readers(self, name: str) -> None:
        self._named.name_for_readers(name)

    def show_value(self) -> None:
        self._any.set_value(ANY_PUBLIC_HOST in as_list(self.value))
        self._named.set_value([host for host in as_list(self.value) if host != ANY_PUBLIC_HOST])

    def _join(self, any_public: bool, named: list[Any], typing: bool) -> None:
        self.commit([*named, *[ANY_PUBLIC_HOST] * any_public], typing)


async def choose_access_folder(subject: Subject) -> None:
    document = subject.document
    if folder := await dialogs.choose_folder(subject.window, "The folder of the file tools", document.graph_folder):
        document.set_graph_setting(("access", "folder"), relative(folder, document))


async def allow_host(subject: Subject) -> None:
    document, url = subject.document, subject.arguments.get("url")
    hint = (
        "The built-in HTTP tools reach only what the graph names: api.example.com, localhost:8000, "
        "https://example.com/v1 for that path alone, or * for any public host."
    )
    typed = await dialogs.ask_text(subject.window, "Allow a host", hint, tool_setup.host_of(url)) or ""
    add_host(document, typed.partition("?")[0].strip())  # A query limits nothing, and may hold a key.


def add_host(document: Document, entry: str) -> None:
    if entry and entry not in (hosts := as_list(document.graph.mapped("access").get("hosts"))):
        document.set_graph_setting(("access", "hosts"), [*hosts, entry])
