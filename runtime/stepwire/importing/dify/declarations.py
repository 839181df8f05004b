"""The variables that belong to no block, as state keys and secrets: `sys`, `env` and `conversation`."""

from __future__ import annotations

from stepwire.graph.key_search import keys_in_value
from stepwire.importing.dify.blocks.starts import declare_inputs
from stepwire.importing.dify.draft import Draft
from stepwire.importing.dify.fields import Fields, empty_of, typed
from stepwire.importing.dify.values import Value, json_type
from stepwire.values import Json, fits

_GIVEN_BY_DIFY = {
    **dict.fromkeys(("conversation_id", "user_id", "app_id", "workflow_id", "workflow_run_id"), "string"),
    "timestamp": "number",
}


def declare_variables(draft: Draft) -> None:
    """The inputs come first, since they keep their names."""
    for block in draft.flow.of_type("start"):
        declare_inputs(draft, block)
    _system_variables(draft)
    for variable in draft.flow.workflow.parts("environment_variables"):
        _environment_variable(draft, variable)
    for variable in draft.flow.workflow.parts("conversation_variables"):
        _conversation_variable(draft, variable)


def _system_variables(draft: Draft) -> None:
    flow = draft.flow

    def declare(name: str, kind: str, *, is_required: bool = False) -> str:
        key = draft.exact_name(name)
        draft.declare(key, json_type(kind) | {"input": True} | ({} if is_required else {"default": empty_of(kind)}))
        draft.variables["sys", name] = Value(key, kind)
        return key

    if flow.is_chat or flow.reads["sys", "query"]:
        if own := next((value for value in draft.variables.values() if value.code == "query"), None):
            draft.variables["sys", "query"] = own
            draft.differs("The flow's own input query is also the chat's message, which has that name here.")
        else:
            declare("query", "string", is_required=flow.is_chat)
    sees = any(_looks_at_uploads(block.data.raw.get("vision")) for block in flow.blocks.values())
    if sees or flow.reads["sys", "files"]:
        declare("files", "array[file]")
    for name, kind in _GIVEN_BY_DIFY.items():
        if flow.reads["sys", name]:
            draft.differs(f"sys.{name} is the input {declare(name, kind)}, which is empty unless you give it.")


def _looks_at_uploads(vision: Json) -> bool:
    """A block that names no variable for its pictures takes the uploaded files."""
    return isinstance(vision, dict) and bool(vision.get("enabled")) and "variable_selector" not in str(vision)


def _read(variable: Fields) -> tuple[str, str, Json]:
    """Its name, type and value."""
    variable.ignore("selector", "description")
    kind = variable.text("value_type", "string").replace("integer", "number").replace("float", "number")
    value = variable.text("value") if kind in ("string", "secret") else typed(variable.get("value"), kind)
    return variable.text("name"), kind, empty_of(kind) if value is None else value


def _declare(draft: Draft, variable: Fields, key: dict[str, Json]) -> str:
    name, about = draft.name(variable.text("name"), "variable"), variable.text("description")
    draft.declare(name, key | ({"description": about} if about else {}))
    return name


def _environment_variable(draft: Draft, variable: Fields) -> None:
    label, kind, value = _read(variable)
    if kind == "secret" or (kind == "string" and any(keys_in_value(value, label, is_sent=True))):
        secret = draft.keys.secret_for(label, value)
        draft.variables["env", label] = Value(f"secrets.{secret}", "string", is_secret=True)
    else:
        draft.variables["env", label] = Value(_declare(draft, variable, {"default": value, "constant": True}), kind)


def _conversation_variable(draft: Draft, variable: Fields) -> None:
    label, kind, value = _read(variable)
    writes = draft.assignments["conversation", label]
    takes_anything = any(not one.is_checked for one in writes)
    key = json_type(kind) if not takes_anything and fits(value, json_type(kind).get("type")) else {}
    key |= {"default": value, "scope": "conversation"}
    if isinstance(value, list) and writes and all(one.operation in ("append", "extend") for one in writes):
        key["merge"] = "append"  # So that branches which run at once both keep what they add.
    name = _declare(draft, variable, key)
    draft.variables["conversation", label] = Value(name, kind, nullable=takes_anything and "merge" not in key)
