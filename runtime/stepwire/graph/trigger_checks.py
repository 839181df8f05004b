"""What is wrong with a graph's triggers."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from stepwire.errors import Failure, Problem, UsageError, suggestion
from stepwire.graph.file import watched_path
from stepwire.graph.model import Graph, StateKey
from stepwire.graph.registry import type_in
from stepwire.graph.settings import inserting
from stepwire.graph.templates import expression, template, texts_in
from stepwire.graph.triggers import EVENT_NAMES, Trigger

MADE_BY_A_SERVER = "A server makes it when it starts."
"""Ends the warning about a watched folder that is missing, and can be made."""


def trigger_problems(graph: Graph, secrets: Collection[str], folder: Path) -> Iterator[Problem]:
    """`folder` is that of the graph's file. The problems stand at the start node, where triggers are edited."""
    starts = (node["id"] for node in graph.nodes if (model := type_in(node)) and model.role == "start")
    start = next(starts, None) if graph.triggers else None
    inputs = graph.inputs
    for name, trigger in graph.triggers.items():
        place = f"triggers.{name}"
        for fault in (*_source_faults(trigger, secrets), *_template_faults(trigger), *_input_faults(trigger, inputs)):
            yield Problem("error", start, f"{place}: {fault}", place)
        if trigger.folder and not os.path.isdir(watched := watched_folder(trigger, folder)):  # noqa: PTH112
            remedy = MADE_BY_A_SERVER if _can_be_made(watched) else "Make it, or name another."
            yield Problem("warning", start, f"{place}: There is no folder {watched}. {remedy}", place)


def watched_folder(trigger: Trigger, graph_folder: Path) -> Path:
    return watched_path(graph_folder, trigger.folder or "")


def _can_be_made(folder: Path) -> bool:
    """Path's own methods raise for a name that is too long."""
    return os.path.isdir(folder.parent) and not os.path.lexists(folder)  # noqa: PTH112


def _source_faults(trigger: Trigger, secrets: Collection[str]) -> Iterator[str]:
    if trigger.webhook and (secret := trigger.webhook.secret) not in secrets:
        remedy = suggestion(secret, secrets) or " Add it to the graph's secrets."
        yield f"It uses the secret '{secret}', which is not declared.{remedy}"
    if trigger.cron is not None:
        from stepwire.graph.schedule import Schedule  # Few graphs need its library.

        try:
            Schedule(trigger.cron, trigger.timezone)
        except UsageError as error:
            yield str(error)


def _template_faults(trigger: Trigger) -> Iterator[str]:
    known = EVENT_NAMES[trigger.kind]
    for path, text, kind in trigger.sources():
        setting = ".".join(map(str, path))
        try:
            parsed = expression(text) if kind == "expression" else template(text)
        except Failure as failure:
            yield f"In {setting}: {failure.message}"
            continue
        for name in sorted(parsed.names - known.keys()) if parsed else ():
            yield f"In {setting}: There is no '{name}' here. This trigger gives {' and '.join(known)}."


def _input_faults(trigger: Trigger, inputs: Mapping[str, StateKey]) -> Iterator[str]:
    for name, value in trigger.inputs.items():
        if (key := inputs.get(name)) is None:
            yield f"The graph has no input '{name}'.{suggestion(name, inputs) or ' Add it, or leave it out here.'}"
        elif value == inserting("file") and key.value_type and not key.takes_files:
            yield f"The input '{name}' is given the file. Make its type file, or give it {inserting('path')}."
        elif any("{" in text for _, text in texts_in(value)) or (isinstance(value, str) and not key.takes_files):
            continue  # What these give is known only once they are rendered, and read as the input's type.
        elif objection := key.objection_as_input(value):
            yield f"The input '{name}' {objection}"
    for name, key in inputs.items():
        if key.required and name not in trigger.inputs:
            example = {"webhook": f"body.{name}", "cron": "date", "folder": "file" if key.takes_files else "path"}
            remedy = f"Give it a value, such as {inserting(example[trigger.kind])}, or a default."
            yield f"It gives nothing for the required input '{name}'. {remedy}"
