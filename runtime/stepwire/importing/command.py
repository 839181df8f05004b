"""A whole import, as the command line and the studio both do it."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from stepwire.errors import UsageError
from stepwire.graph.editing.make_secret import make_secret
from stepwire.graph.file import Document, document_text
from stepwire.graph.program import inspect_document
from stepwire.graph.templates import texts_in
from stepwire.graph.typed_keys import find_typed_keys
from stepwire.graph.validation import SECRET
from stepwire.importing import saving
from stepwire.importing.dify.convert import convert
from stepwire.importing.dify.draft import Draft
from stepwire.importing.dify.fields import Unsupported
from stepwire.importing.dify.flow import read_flow
from stepwire.importing.report import Difference, Gap, Report
from stepwire.importing.yaml_file import read_yaml
from stepwire.values import Json


def import_flow(source: Path, folder: Path, *, default_model: bool = False) -> Report:
    """Write a Dify flow as a graph in the folder. With `default_model`, no node names a model."""
    flow = read_flow(read_yaml(source), str(source))
    stem = saving.free_stem(source, folder)
    draft = Draft(flow, saving.files_folder(stem), default_model)
    try:
        document = _without_keys(convert(draft), draft)
    except Unsupported as fault:
        raise UsageError(f"{source} cannot be imported. {draft.keys.hidden(str(fault))}") from None
    files = {name: draft.keys.hidden(text) for name, text in draft.files.items()}
    report = Report(folder / f"{stem}.json", draft.missing, draft.differences, helpers=draft.helpers)
    _store_secrets(document, draft, report)
    report.missing += _faults(document, report, set(files))
    report.missing = [gap._replace(why=draft.keys.hidden(gap.why)) for gap in dict.fromkeys(report.missing)]
    report.differs = [one._replace(why=draft.keys.hidden(one.why)) for one in dict.fromkeys(report.differs)]
    _add_to_do_lists(document, report)
    saving.save(report.graph, document_text(document), files, draft.folders)
    return report


def _nodes(document: Document) -> Iterator[dict[str, Json]]:
    """Those of inline subgraphs too. An import gives no two of them one id."""
    for node in document["nodes"]:
        yield node
        if isinstance(node.get("graph"), dict):
            yield from _nodes(node["graph"])


def _without_keys(document: Document, draft: Draft) -> Document:
    for key in {key.value: key for key in find_typed_keys(document) if key.replaceable}.values():
        if any(found.value == key.value and found.replaceable for found in find_typed_keys(document)):
            document = make_secret(document, key, draft.keys.secret_for(key.name, key.value))
    cleaned: Document = draft.keys.hidden(document)
    for before, after in zip(_nodes(document), _nodes(cleaned), strict=True):
        if before | {"graph": None} != after | {"graph": None}:
            why = "A key stood in its text, and was taken out. Only a tool's arguments can hold a secret."
            draft.differences.append(Difference(after["id"], why))
    if any(document.get(part) != cleaned.get(part) for part in ("state", "annotations", "description")):
        why = "A key stood in a variable's first value or in a note, and was taken out."
        draft.differences.append(Difference(draft.start, why))
    return cleaned


def _store_secrets(document: Document, draft: Draft, report: Report) -> None:
    """Only those that the graph uses. Each that gets no value is missing at the first node which needs it."""
    users: dict[str, str] = {}
    parts = [(node["id"], node | {"graph": None}) for node in _nodes(document)]
    parts += [(draft.server_users[name], source) for name, source in document["tools"].items() if "mcp" in source]
    for node, part in parts:
        for name in (name for _, text in texts_in(part) for name in SECRET.findall(text) if name in draft.keys.values):
            users.setdefault(name, node)
    users |= {trigger["webhook"]["secret"]: draft.start for trigger in draft.triggers.values() if "webhook" in trigger}
    document["secrets"] = list(users)
    for name, node in users.items():
        if draft.keys.store(name):
            report.secrets.append(name)
        elif not any(name in gap.why for gap in report.missing):
            cause = "has no keyring to go into, so copy it from the Dify file" if draft.keys.values[name] else ""
            why = f"The secret {name} {cause or 'has no value in the file'}."
            cure = f"Give it one under Secrets in the graph's settings, or set STEPWIRE_SECRET_{name}."
            report.missing.append(Gap(node, f"{why} {cure}", "key"))
    for part in ("state", "tools", "access", "secrets", "triggers", "annotations"):
        if not document[part]:
            del document[part]


def _faults(document: Document, report: Report, unwritten: set[str]) -> list[Gap]:
    """Whatever else would stop the graph from starting, such as a schema that is none."""
    replaced = {gap.node for gap in report.missing if gap.needs == "replacement"}
    sources = {name for name, source in document.get("tools", {}).items() if source.get("python") in unwritten}
    replaced |= {node["id"] for node in _nodes(document) if str(node.get("tool")).partition(".")[0] in sources}
    errors = [problem for problem in inspect_document(document, report.graph)[1] if problem.severity == "error"]
    start = document["nodes"][0]["id"]
    return [Gap(error.node or start, error.message, "replacement") for error in errors if error.node not in replaced]


def _add_to_do_lists(document: Document, report: Report) -> None:
    """What needs a replacement is an error already."""
    entries = [(gap.node, gap.why) for gap in report.missing if gap.needs != "replacement"]
    entries += [(one.node, f"Differs from Dify: {one.why}") for one in report.differs]
    nodes = {node["id"]: node for node in _nodes(document)}
    for node, entry in entries:
        nodes[node].setdefault("todo", []).append(entry)
