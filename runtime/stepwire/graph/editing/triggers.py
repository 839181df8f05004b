"""Edits of a graph's triggers, and a few words about each. A trigger here is plain JSON, and need not be valid yet."""

from collections.abc import Mapping

from stepwire.errors import UsageError
from stepwire.graph.editing import edits
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import Document
from stepwire.graph.settings import inserting
from stepwire.graph.triggers import OWN_SETTINGS, TriggerKind
from stepwire.values import Json
from stepwire.values.updates import as_dict, with_value

_NAMES: dict[TriggerKind, str] = {"webhook": "hook", "cron": "schedule", "folder": "new_file"}


def kind_of_trigger(trigger: Json) -> TriggerKind | None:
    return next((kind for kind in OWN_SETTINGS if kind in as_dict(trigger)), None)


def add_trigger(graph: GraphIndex, kind: TriggerKind, timezone: str = "UTC") -> Document:
    """One that works as it stands, as far as can be guessed: with its secret, or an input for its file."""
    data, keys = graph.data, {name: as_dict(graph.mapped("state")[name]) for name in graph.inputs()}
    required = [name for name, key in keys.items() if "default" not in key]
    trigger: dict[str, Json]
    if kind == "webhook":
        secret = edits.fresh_name("HOOK_KEY", graph.listed("secrets"))
        data = edits.with_parts(graph, secrets=[*graph.listed("secrets"), secret])
        trigger = {"webhook": {"secret": secret}, "inputs": {name: inserting(f"body.{name}") for name in required}}
    elif kind == "cron":
        trigger = {"cron": "0 9 * * MON-FRI", "timezone": timezone}
    else:
        name = next((name for name, key in keys.items() if key.get("type") == "file" or key.get("items")), None)
        if name is None:
            name = edits.fresh_name("document", {*graph.names(), *graph.nodes})
            data = with_value(data, ("state", name), {"type": "file", "input": True})
        trigger = {"folder": _listed_folder(graph) or "inbox", "inputs": {name: inserting("file")}}
    triggers = graph.mapped("triggers")
    added = {edits.fresh_name(_NAMES[kind], triggers): {name: value for name, value in trigger.items() if value}}
    return edits.with_parts(GraphIndex(data), triggers=triggers | added)


def _listed_folder(graph: GraphIndex) -> Json:
    """A graph that goes through its folder's files is likely to want the new ones there."""
    lists_files = any(node.get("tool") == "list_files" for node in graph.nodes.values())
    return graph.mapped("access").get("folder") if lists_files else None


def with_inputs_renamed(data: Document, names: Mapping[str, str]) -> Document:
    for name, trigger in as_dict(data.get("triggers")).items():
        if not names.keys().isdisjoint(inputs := as_dict(as_dict(trigger).get("inputs"))):
            renamed = {names.get(key, key): value for key, value in inputs.items()}
            data = with_value(data, ("triggers", name, "inputs"), renamed)
    return data


def with_secret_renamed(data: Document, old: str, new: str) -> Document:
    for name, trigger in as_dict(data.get("triggers")).items():
        if as_dict(as_dict(trigger).get("webhook")).get("secret") == old:
            data = with_value(data, ("triggers", name, "webhook", "secret"), new)
    return data


def start_summary(graph: GraphIndex) -> str:
    """For the card of the start node: what starts the graph, or else what it takes."""
    if triggers := graph.mapped("triggers"):
        return " · ".join(_summary(name, trigger) for name, trigger in triggers.items())
    return f"Takes {', '.join(inputs)}" if (inputs := graph.inputs()) else ""


def _summary(name: str, trigger: Json) -> str:
    match kind_of_trigger(trigger):
        case "webhook":
            return f"Webhook {name}"
        case "folder":
            return f"New files in {trigger['folder']}"
        case "cron":
            from stepwire.graph.schedule import in_words  # Few graphs need its library.

            try:
                return in_words(str(trigger["cron"]))
            except UsageError:
                return f"Schedule {name}"
    return name
