"""The list operator, as a few lines of Python."""

from __future__ import annotations

from stepwire.graph.settings import inserting
from stepwire.importing.dify.conditions import NUMBER_SIGNS, operator_of
from stepwire.importing.dify.fields import Fields, Unsupported, typed
from stepwire.importing.dify.flow import REFERENCE
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import number_of, template_of
from stepwire.importing.dify.values import MEDIA_KINDS, Value
from stepwire.values import Json, as_text, brief

_TESTS = {
    "contains": "{1} in {0}",
    "not contains": "{1} not in {0}",
    "start with": "{0}.startswith({1})",
    "end with": "{0}.endswith({1})",
    "is": "{0} == {1}",
    "is not": "{0} != {1}",
    "in": "{0} in {1}",
    "not in": "{0} not in {1}",
    "empty": "not {0}",
    "not empty": "{0}",
    **{operator: f"{{0}} {sign} {{1}}" for operator, sign in NUMBER_SIGNS.items()},
}
_OF_A_FILE = {
    "name": "x['name']",
    "size": "x['size']",
    "mime_type": "x['media_type']",
    "extension": "('.' + x['name'].split('.')[-1].lower())",
    "type": f"(x['media_type'][:5] if x['media_type'][:5] in {MEDIA_KINDS} else 'document')",
    "transfer_method": "'local_file'",
}


def list_operator(site: Site) -> None:
    data = site.data
    data.ignore("var_type", "item_var_type")
    items = site.value(data.selector("variable"))
    inputs: dict[str, Json] = {"items": inserting(items.code)}
    lines = ["# Picks from a list", *["items = items or []"] * items.nullable]
    for condition in filtering.parts("conditions") if (filtering := data.switched_on("filter_by")) else ():
        lines.append(f"items = [x for x in items if {_test(site, condition, items, inputs)}]")
    if extracting := data.switched_on("extract_by"):
        inputs["place"] = inserting(_number(site, extracting.text("serial", "1")))
        lines += ["if had_items and not 1 <= place <= len(items):", "    raise ValueError(f'There is no item {place}')"]
        lines.append("items = items[int(place) - 1 : int(place)]")
        lines.insert(1, "had_items = bool(items)")
    if ordering := data.switched_on("order_by"):
        subject = _subject(items, ordering.text("key"))
        options = f", key=lambda x: {subject}" * (subject != "x") + ", reverse=True" * (ordering.get("value") == "desc")
        lines.append(f"items = sorted(items{options})")
    if limit := data.switched_on("limit"):
        lines.append(f"items = items[:{limit.number('size', -1)}]")
    site.add("code", source="\n".join([*lines, "items"]), inputs=inputs)
    site.gives(result=Value(site.id, items.type, fields=items.fields))
    for name, place in (("first_record", 0), ("last_record", -1)):
        record = items.item(f"{site.id}[{place}] if {site.id} else none")
        site.gives(**{name: Value(record.code, record.type, nullable=True, fields=record.fields)})


def _subject(items: Value, key: str) -> str:
    if not items.holds_files:
        return "x"
    if key not in _OF_A_FILE:
        raise Unsupported(f"It goes by a file's {key or 'unnamed field'}, which a file lacks here. Use a Code node.")
    return _OF_A_FILE[key]


def _test(site: Site, condition: Fields, items: Value, inputs: dict[str, Json]) -> str:
    operator, value = operator_of(condition) or "contains", condition.get("value")
    if operator not in _TESTS:
        raise Unsupported(f"It has the comparison {brief(operator)}. Use a Code node.")
    text, is_number = "" if value is None else as_text(value), operator in NUMBER_SIGNS
    if isinstance(value, str) and REFERENCE.search(text):
        expected = f"value_{len(inputs)}"
        inputs[expected] = inserting(_number(site, text)) if is_number else template_of(site, text)
    elif is_number:
        expected = _number(site, text)
    else:
        expected = repr(typed(text, "boolean") if items.type == "array[boolean]" else value or "")
    return _TESTS[operator].format(_subject(items, condition.text("key")), expected)


def _number(site: Site, text: str) -> str:
    if (number := number_of(site, text)) is None:
        raise Unsupported(f"It takes {brief(text)} for a number. Use a Code node.")
    return number
