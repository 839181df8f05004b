"""A whole import, as the command line and the studio both do it."""

from __future__ import annotations

from pathlib import Path

from stepwire.errors import StepwireError, UsageError
from stepwire.graph.file import Document, document_text
from stepwire.graph.program import inspect_document
from stepwire.importing import saving
from stepwire.importing.dify.convert import convert
from stepwire.importing.dify.draft import Draft, all_nodes
from stepwire.importing.dify.fields import Unsupported
from stepwire.importing.dify.flow import read_flow
from stepwire.importing.key_removal import store_secrets, without_keys
from stepwire.importing.report import Gap, Report
from stepwire.importing.yaml_file import read_yaml


def import_flow(source: Path, folder: Path, *, default_model: bool = False) -> Report:
    """Write a Dify flow as a new graph in the folder. With `default_model`, no node names a model."""
    data, stem = read_yaml(source), saving.free_stem(source, folder)
    try:
        draft = Draft(read_flow(data), saving.files_folder(stem), default_model)
        document = without_keys(convert(draft), draft)
    except Unsupported as fault:
        raise UsageError(f"{source} cannot be imported. {fault}") from None
    secrets = store_secrets(document, draft)
    missing = [gap._replace(why=draft.keys.hidden(gap.why)) for gap in dict.fromkeys(draft.missing)]
    differs = [one._replace(why=draft.keys.hidden(one.why)) for one in dict.fromkeys(draft.all_differences())]
    report = Report(folder / f"{stem}.json", missing, differs, secrets, draft.helpers)
    _add_to_do_lists(document, report)
    document = {part: value for part, value in document.items() if value}
    try:
        saving.save(report.graph, document_text(document), draft.files, draft.folders)
    except StepwireError:
        draft.keys.forget_stored()
        raise
    report.missing += _other_faults(document, report)
    return report


def _add_to_do_lists(document: Document, report: Report) -> None:
    """A placeholder speaks for itself."""
    entries = [(gap.node, gap.why) for gap in report.missing if gap.needs != "replacement"]
    entries += [(one.node, f"Import: {one.why}") for one in report.differs]
    nodes = {node["id"]: node for node in all_nodes(document)}
    for node, entry in entries:
        nodes[node].setdefault("todo", []).append(entry)


def _other_faults(document: Document, report: Report) -> list[Gap]:
    """Whatever else stops the graph from starting, such as a schema that is none."""
    placeholders, start = {gap.node for gap in report.missing if gap.needs == "replacement"}, document["nodes"][0]["id"]
    errors = [problem for problem in inspect_document(document, report.graph)[1] if problem.severity == "error"]
    return [Gap(one.node or start, one.message, "replacement") for one in errors if one.node not in placeholders]
