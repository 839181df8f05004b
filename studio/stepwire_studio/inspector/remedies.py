"""The one-click fixes that are offered beneath a problem."""

import asyncio
import re
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from stepwire.errors import Failure, GraphError, Problem, StorageError
from stepwire.graph import join_wording
from stepwire.graph.checks.path_warnings import WRITTEN_LATER
from stepwire.graph.editing import edits, guesses, joining, nesting, references, teams
from stepwire.graph.editing.make_secret import make_secret
from stepwire.graph.editing.node_kinds import kind_of
from stepwire.graph.node import PYTHON_TOOL_FIX
from stepwire.graph.settings import inserting
from stepwire.graph.typed_keys import TypedKey, find_typed_keys
from stepwire.graph.validation import parse_node
from stepwire.importing import mending
from stepwire.services.secrets import Secrets, secret_entry
from stepwire.settings import write_keyring
from stepwire.values import as_text
from stepwire.values.updates import as_dict, as_list, numbered_name
from stepwire_studio.inspector.access import ANY_PUBLIC_HOST, add_host, allow_host, choose_access_folder
from stepwire_studio.inspector.sources import make_python_tool
from stepwire_studio.inspector.subject import Subject

_MOST_NEW_INPUTS = 3


class Remedy(NamedTuple):
    text: str
    icon: str
    apply: Callable[[], object]


def remedies_for(subject: Subject, problem: Problem, focus: Callable[[str], None]) -> Iterator[Remedy]:
    """`focus` puts the cursor in a setting's field."""
    message = problem.message
    if problem.setting == "todo":
        done = partial(mending.mark_done, node=subject.node, entry=message)
        yield Remedy("Mark as done", "check", partial(subject.document.edit, "Mark as done", done))
    elif problem.setting == "advice":
        for kind in map(kind_of, mending.REPLACEMENTS):
            label = f"Replace with {kind.label}"
            edit = partial(mending.replace_placeholder, node=subject.node, node_type=kind.type)
            yield Remedy(label, "swap-horizontal", partial(subject.document.edit, label, edit))
    elif "only under for_each" in message and subject.setting_for("list"):
        yield Remedy("Run it for each item of a list", "repeat", partial(_repeat, subject, focus))
    elif meant := re.search(r"write (\w+\.(\w+))\.$", message):
        yield Remedy(f"Write {meant[1]}", "pencil-outline", partial(_read_instead, subject, meant[2], meant[1]))
    elif "nothing declares" in message:
        for name in _undeclared(subject)[:_MOST_NEW_INPUTS]:
            is_list = subject.settings.get("for_each") == inserting(name)
            key = {"type": "array" if is_list else "string", "input": True}
            yield Remedy(f"Make “{name}” an input", "plus", partial(subject.change_graph, ("state", name), key, False))
    elif WRITTEN_LATER in message and _may_start_empty(subject, key_name := message.split("'")[1]):
        start_empty = partial(subject.change_graph, ("state", key_name, "default"), "", False)
        yield Remedy(f"Leave “{key_name}” empty in the first round", "repeat", start_empty)
    elif "access names its folder" in message:
        yield Remedy("Choose the folder…", "folder-outline", partial(choose_access_folder, subject))
    elif "access names its hosts" in message or "access.hosts" in message:
        yield Remedy("Allow a host…", "web", partial(allow_host, subject))
        if ANY_PUBLIC_HOST not in as_list(subject.document.graph.mapped("access").get("hosts")):
            yield Remedy("Allow any public host", "earth", partial(add_host, subject.document, ANY_PUBLIC_HOST))
    elif PYTHON_TOOL_FIX in message:
        yield Remedy("Make it a Python tool", "language-python", partial(make_python_tool, subject))
    elif "Without a history" in message or "adds its answers to" in message:
        history = message.split("'")[1] if "'" in message else ""
        label, remember = "Remember the conversation", partial(teams.remember, node=subject.node, history=history)
        yield Remedy(label, "forum-outline", partial(subject.document.edit, label, remember))
    elif "stays for good" in message:
        label, way_back = "Add a hand-off back", partial(teams.add_way_back, agent=subject.node)
        yield Remedy(label, "keyboard-return", partial(subject.document.edit, label, way_back))
    elif joins := [name for name in message.split("'") if join_wording.fix(name) in message]:
        label, edit = join_wording.FIX_LABEL, partial(joining.run_with_any_branch, node=joins[0])
        yield Remedy(label, "call-merge", partial(subject.document.edit, label, edit))
    elif "secrets." in message:
        keys = [key for key in find_typed_keys(subject.document.data) if key.replaceable and key.problem() == problem]
        if keys:
            yield Remedy("Make it a secret", "key-variant", partial(_make_secret, subject, keys[0]))


def _repeat(subject: Subject, focus: Callable[[str], None]) -> None:
    setting = subject.setting_for("list")
    if name := guesses.likely_list(subject.document.graph, subject.node):
        subject.document.set_setting(subject.node, setting, inserting(name))
    focus(setting)


def _read_instead(subject: Subject, name: str, path: str) -> None:
    mended = references.rewrite_node(subject.settings, references.renaming({name: path}))
    subject.document.edit(f"Write {path}", partial(edits.replace_node, node=subject.node, settings=mended))


def _may_start_empty(subject: Subject, key: str) -> bool:
    """An empty text will not do for a key of another type, or one whose fields are read."""
    declared = as_dict(subject.document.graph.mapped("state").get(key))
    return declared.get("type", "string") == "string" and inserting(key) in as_text(subject.settings)


def _undeclared(subject: Subject) -> list[str]:
    with suppress(GraphError, Failure):
        names = parse_node(subject.settings).reads() - subject.document.graph.names()
        return sorted(filter(edits.is_good_name, names))
    return []


async def _make_secret(subject: Subject, key: TypedKey) -> None:
    """The graph lets go of the key only once the keyring has it."""
    document, window = subject.document, subject.window
    make_secret(document.data, key)  # If the edit would be refused, nothing is stored.
    levels = nesting.walk(document.data, document.folder)
    declared = [name for _, level in levels for name in level.graph.listed("secrets")]
    name = await asyncio.to_thread(_store, key, declared)
    document.replace("Make a secret", make_secret(document.data, key, name), authored=True)
    window.notify(f"The key is now the secret {name}. Save the graph to take it out of the file.", "success")


def _store(key: TypedKey, declared: Container[str]) -> str:
    """Gives the secret's name. Graphs share secrets by name, so one that has another value is passed over."""
    name, tried = key.name, []
    while (stored := Secrets().find(name)) != key.value and (stored or name in declared):
        tried.append(name)
        name = numbered_name(key.name, tried)
    variable = f"STEPWIRE_SECRET_{name}"
    try:
        if not stored:
            write_keyring(secret_entry(name), key.value, variable)
    except StorageError:
        raise StorageError(
            "This system's keyring is missing or locked, so the key stays in the graph. Unlock it, or start the studio "
            f"with {variable} set to the key, and press Make it a secret again."
        ) from None
    return name
