"""How statuses, amounts and values are put into words. Nothing here does more work for a larger value."""

import json
import time
from itertools import islice

from stepwire.debug.consent import Consent
from stepwire.engine.calls import Usage
from stepwire.engine.events import CallStarted, Progress
from stepwire.errors import counted, dollars
from stepwire.values import Json, same
from stepwire.values.files import described, is_file
from stepwire.values.requests import CallKind
from stepwire_studio.canvas.card_painter import STATUS_LOOKS, WARNED, Look
from stepwire_studio.canvas.marks import Status

CANVAS_STATUS = {
    "running": Status.RUNNING,
    "paused": Status.PAUSED,
    "waiting": Status.WAITING,
    "joining": Status.WAITING,
    "finished": Status.FINISHED,
    "failed": Status.FAILED,
    "reused": Status.REUSED,
    "skipped": Status.SKIPPED,
}
_PINNED = Look("Given", "pin", "violet", False)
_STOPPED = Look("Stopped", "stop", "muted", False)


def look_of(status: str) -> Look:
    if status == "pinned":
        return _PINNED
    if status == "warning":
        return WARNED
    return STATUS_LOOKS[CANVAS_STATUS[status]] if status in CANVAS_STATUS else _STOPPED


def money(cost: float | None) -> str:
    return "cost unknown" if cost is None else dollars(cost)


def spending(usage: Usage | None) -> list[str]:
    if not usage or not usage.tokens:
        return []
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    return [counted(usage.tokens, "token") + cached, *([] if usage.cost == 0 else [money(usage.cost)])]


def progress_line(progress: Progress) -> str:
    return progress.text + (f" ({min(progress.done / progress.total, 1):.0%})" if progress.total else "")


def clock(moment: float) -> str:
    then = time.localtime(moment)
    return time.strftime("%H:%M:%S" if then[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M", then)


def step_name(step: str) -> str:
    """A step's own part of its id, without the visit number of a first visit: `draft`, `draft#2`, `each[3]`."""
    name, bracket, index = step.rpartition("/")[2].partition("[")
    return name.removesuffix("#1") + bracket + index


def step_path(step: str) -> str:
    return " › ".join(map(step_name, step.split("/")))


def approval_labels(kind_of_run: str) -> dict[str, str]:
    """By answer, the buttons of the question that comes before a side effect."""
    return {"yes": "Allow once", "all": f"Allow for this {kind_of_run}", "no": "Don't call"}


def always_label(consent: Consent) -> str:
    return f"Always allow {consent.call} for {consent.at}"


def always_tip(consent: Consent) -> str:
    return (
        f"Reruns and forks of this graph will let {consent.at} call {consent.call} without asking, with any arguments. "
        "Other nodes and other tools still ask. You can take this back in Breakpoints."
    )


def call_line(call: CallStarted) -> str:
    """A call's step and, after a tab, what it asks for."""
    is_tool = call.kind == CallKind.TOOL
    name, given = (call.request["tool"], call.request["args"]) if is_tool else (call.kind, call.request)
    return f"{step_path(call.step)}\t{name} {one_line(given, 400)}"


def pruned(value: Json, characters: int) -> tuple[Json, bool]:
    """About so many characters' worth of a value's beginning, and whether that is all of it."""
    left, whole = characters, True

    def prune(part: Json) -> Json:
        nonlocal left, whole
        if isinstance(part, str):
            room, left = max(left, 20), left - len(part)
            whole = whole and len(part) <= room
            return part if len(part) <= room else part[:room] + "…"
        if is_file(part):
            left -= 40
            return part
        left -= 6
        if not isinstance(part, list | dict):
            return part
        kept = []
        for item in part.items() if isinstance(part, dict) else part:
            if left <= 0:
                whole = False
                break
            kept.append((prune(item[0]), prune(item[1])) if isinstance(part, dict) else prune(item))
        return dict(kept) if isinstance(part, dict) else kept

    return prune(value), whole


def plainly_same(before: Json, after: Json) -> bool:
    return pruned(after, 2000)[1] and same(before, after)


def with_files_named(part: Json) -> Json:
    """A pruned value, with the name and size of each file in its place."""
    if is_file(part):
        return described(part)
    if isinstance(part, dict):
        return {name: with_files_named(item) for name, item in part.items()}
    return [with_files_named(item) for item in part] if isinstance(part, list) else part


def cell(row: Json, column: str, characters: int) -> str:
    return one_line(row[column], characters) if isinstance(row, dict) and row.get(column, "") != "" else ""


def one_line(value: Json, characters: int = 160) -> str:
    part, whole = pruned(value, characters)
    part = with_files_named(part)
    if isinstance(part, str):
        return " ".join(part.split()) or json.dumps(part)
    return json.dumps(part, ensure_ascii=False) + ("" if whole else "…")


def named_values(values: dict[str, Json]) -> str:
    return ", ".join(f"{name}: {one_line(value, 80)}" for name, value in islice(values.items(), 6))


def label_of(value: Json) -> str:
    """What to call an item of a list: a file by its name, and an object by its fields."""
    if is_file(value):
        return one_line(value["name"])
    return named_values(value) if isinstance(value, dict) and value else one_line(value, 80)
