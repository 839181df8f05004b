"""The blocks at which a run begins: the form of inputs, and the triggers."""

from __future__ import annotations

import re
from contextlib import suppress

from stepwire.errors import GraphError
from stepwire.graph.model import StateKey
from stepwire.graph.settings import inserting
from stepwire.graph.validation import validated
from stepwire.importing.dify.draft import Draft, Exit
from stepwire.importing.dify.fields import Fields, Unsupported, typed
from stepwire.importing.dify.flow import NEXT, ROOTS, Block
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.values import Value, access, described_by, json_type, literal
from stepwire.values import Json, brief

_INPUT_TYPES = {
    **dict.fromkeys(("text-input", "paragraph", "select"), "string"),
    "number": "number",
    "checkbox": "boolean",
    "json_object": "object",
    "file": "file",
    "file-list": "array[file]",
}
_LIMITS = ("max_length", "allowed_file_types", "allowed_file_extensions")


def declare_inputs(draft: Draft, block: Block) -> None:
    limited = []
    for form in block.data.parts("variables"):
        form.ignore("allowed_file_upload_methods", "hide", "hint", "placeholder", "unit", *_LIMITS)
        wanted, kind = form.text("variable"), _INPUT_TYPES.get(form.text("type"), "any")
        name, key = draft.exact_name(wanted), _input_key(form, kind)
        if len(draft.flow.of_type(*ROOTS)) > 1:
            key.setdefault("default", None)
        draft.declare(name, key if name == wanted else key | {"alias": wanted})
        is_optional = "default" in key and key["default"] is None
        fields = described_by(typed(form.get("json_schema"), "object"), "").fields
        draft.variables[block.id, wanted] = Value(name, kind, is_optional, optional=is_optional, fields=fields)
        if kind == "any":
            draft.differs(f"The input {name} had the type {form.text('type')}. Here it takes any value.")
        is_free = kind not in ("number", "boolean") and "choices" not in key
        limited += [name] * bool(fields or (is_free and any(map(form.get, _LIMITS))))
    if limited:
        draft.differs(f"Dify limited the length or the form of {', '.join(limited)}. Here only the type counts.")


def _input_key(form: Fields, kind: str) -> dict[str, Json]:
    key: dict[str, Json] = {**json_type(kind), "input": True}
    about = dict.fromkeys(filter(None, (form.text("label"), form.text("description"))))
    about.pop(form.text("variable"), None)
    if about:
        key["description"] = ": ".join(about)
    if (options := form.items("options")) and form.text("type") == "select":
        key["choices"] = list(map(str, options))
    if form.get("default") not in (None, "", []):
        with suppress(Unsupported, GraphError):
            default = form.text("default") if kind == "string" else typed(form.get("default"), kind)
            key["default"] = validated(StateKey, key | {"default": default}).default
    if not form.get("required"):
        key.setdefault("default", [] if kind == "array[file]" else None)
    return key


def start(site: Site) -> None:
    begin(site, "start")


def begin(site: Site, name: str) -> dict[str, Json]:
    """Make the block a way in. Gives the inputs by which a trigger chooses it."""
    draft, scope = site.draft, site.scope
    if len(draft.flow.of_type(*ROOTS)) == 1:
        site.add("start")
        return {}
    if draft.chooser is None:
        site.helper("start", "start")
        draft.chooser = site.helper("choice", "condition", title="Which trigger?", cases=[]), draft.name("trigger")
        draft.declare(draft.chooser[1], {"type": "string", "input": True, "default": "start"})
    chooser, key = draft.chooser
    scope.nodes[chooser]["cases"].append({"port": name, "when": f"{key} == {literal(name)}"})
    site.id, site.result.entry, site.result.exits = chooser, None, {NEXT: [Exit(chooser, name)]}
    return {key: name}


def _add_trigger(site: Site, settings: dict[str, Json], inputs: dict[str, Json]) -> None:
    name = site.id
    inputs |= begin(site, name)
    site.draft.triggers[name] = settings | ({"inputs": inputs} if inputs else {})


def schedule(site: Site) -> None:
    data = site.data
    data.ignore("config", "frequency", "visual_config", "cron_expression")
    cron = data.text("cron_expression") if data.text("mode") == "cron" else _cron(data)
    _add_trigger(site, {"cron": cron, "timezone": data.text("timezone", "UTC")}, {})


def _cron(data: Fields) -> str:
    frequency, chosen = data.text("frequency", "daily"), Fields(data.get("visual_config"))
    if frequency == "hourly":
        return f"{chosen.number('on_minute')} * * * *"
    if not (time := re.fullmatch(r"(\d\d?):(\d\d) *([AP]M)?", chosen.text("time", "12:00 AM").upper())):
        raise Unsupported(f"Its time, {brief(chosen.get('time'))}, cannot be read. Add a schedule on the Start node.")
    hour = int(time[1]) % 12 + 12 * (time[3] == "PM") if time[3] else int(time[1])
    days = ",".join(str(day).replace("last", "L") for day in chosen.items("monthly_days") or [1])
    weekdays = ",".join(map(str, chosen.items("weekdays") or ["sun"]))
    dates = {"weekly": f"* * {weekdays}", "monthly": f"{days} * *"}
    return f"{int(time[2])} {hour} {dates.get(frequency, '* * *')}"


def webhook(site: Site) -> None:
    draft, data, inputs = site.draft, site.data, {}
    data.ignore("webhook_url", "webhook_debug_url", "variables", "method", "content_type")
    data.ignore("async_mode", "status_code", "response_body", "timeout")

    def take(output: str, kind: str, source: str | None) -> None:
        name = draft.exact_name(output.strip("_"))
        draft.declare(name, {"input": True, "default": None})
        draft.variables[site.block.id, output] = Value(name, kind, nullable=True, optional=True)
        if source:
            inputs[name] = inserting(source)
        else:
            site.differs(f"The webhook does not fill {name}. Have the sender put it in the body, as JSON.")

    for place in ("body", "headers", "params"):
        for part in data.parts(place):
            part.ignore("required")
            name, kind = part.text("name"), part.text("type", "string")
            source = f"{access(place, name.lower() if place == 'headers' else name)} | default(none)"
            take(name.replace("-", "_"), kind, None if place == "params" or kind == "file" else source)
    if site.is_read("_webhook_raw"):
        take("_webhook_raw", "object", "{'body': body, 'headers': headers}")
    trigger = site.id
    _add_trigger(site, {"webhook": {"secret": draft.keys.secret_for(f"{trigger} secret")}}, inputs)
    why = f"The webhook is POST /hooks/GRAPH/{trigger}. It takes only requests with its secret, and answers 202."
    draft.differs(why)
