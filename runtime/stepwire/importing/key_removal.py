"""Takes the keys out of a graph that was just made, and gives them to its secrets."""

from __future__ import annotations

from stepwire.graph.editing.make_secret import make_secret
from stepwire.graph.file import Document
from stepwire.graph.templates import texts_in
from stepwire.graph.typed_keys import find_typed_keys
from stepwire.graph.validation import SECRET
from stepwire.importing.dify.draft import Draft, all_nodes
from stepwire.importing.report import Difference, Gap


def without_keys(document: Document, draft: Draft) -> Document:
    """A key becomes a secret where one can stand. Anywhere else, the secret's name is left in its place."""
    found = find_typed_keys(document)
    names = {key.value: draft.keys.secret_for(key.name, key.value) for key in found}
    for key in {key.value: key for key in found if key.replaceable}.values():
        document = make_secret(document, key, names[key.value])
    cleaned: Document = draft.keys.hidden(document)
    for before, after in zip(all_nodes(document), all_nodes(cleaned), strict=True):
        if before | {"graph": None} != after | {"graph": None}:
            why = "A key stood in its text, and was taken out. Only a tool's arguments can hold a secret."
            draft.differences.append(Difference(after["id"], why))
    if any(document.get(part) != cleaned.get(part) for part in ("state", "annotations", "description")):
        draft.differs("A key stood in a variable's first value or in a note, and was taken out.")
    draft.files = {name: draft.keys.hidden(text) for name, text in draft.files.items()}
    return cleaned | {"secrets": list(draft.keys.values)}


def store_secrets(document: Document, draft: Draft) -> list[str]:
    """Gives those that now have a value. Any other is missing at the first node which needs it."""
    parts = [(node["id"], node | {"graph": None}) for node in all_nodes(document)]
    parts += [(node, document["tools"][source]) for source, node in draft.server_users.items()]
    users = {trigger["webhook"]["secret"]: draft.start for trigger in draft.triggers.values() if "webhook" in trigger}
    for node, part in parts:
        for name in (name for _, text in texts_in(part) for name in SECRET.findall(text)):
            users.setdefault(name, node)
    stored = [name for name in draft.keys.values if draft.keys.store(name)]
    for name, value in draft.keys.values.items():
        if name in users and name not in stored and all(f"secret {name}." not in gap.why for gap in draft.missing):
            cause = "is in the file, but there is no keyring to keep it" if value else "has no value in the file"
            cure = f"Give it under Secrets in the graph's settings, or set STEPWIRE_SECRET_{name}."
            draft.missing.append(Gap(users[name], f"The secret {name} {cause}. {cure}", "key"))
    return stored
