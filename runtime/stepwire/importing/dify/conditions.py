"""Dify's comparisons as expressions. Most are false of null, and those that say "not" mostly true."""

from __future__ import annotations

from collections.abc import Callable

from stepwire.importing.dify.fields import Fields, Selector, Unsupported, typed
from stepwire.importing.dify.flow import REFERENCE
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import expression_of, number_of
from stepwire.importing.dify.values import MEDIA_KINDS, Value, all_of, any_of, atom, literal, operand
from stepwire.values import Json, as_text, brief

NUMBER_SIGNS = {"=": "==", "≠": "!=", ">": ">", "<": "<", "≥": ">=", "≤": "<="}
_OLD_NAMES = {"!=": "≠", ">=": "≥", "<=": "≤", "is null": "null", "is not null": "not null"}


def operator_of(condition: Fields) -> str:
    condition.ignore("varType", "numberVarType")
    operator = condition.text("comparison_operator")
    return _OLD_NAMES.get(operator, operator)


def combined(group: Fields, tests: list[str]) -> str:
    return any_of(tests) if group.text("logical_operator", "and") == "or" else all_of(tests) or "true"


def test_of(site: Site, group: Fields, key: str, read: Callable[[Selector], Value]) -> str:
    """The group's conditions together. One on a value that does not exist is false."""
    tests = []
    for condition in group.parts(key):
        value = read(condition.selector("variable_selector"))
        tests.append(all_of([value.present, _comparison(site, condition, value)]) or "true")
    return combined(group, tests)


def _comparison(site: Site, condition: Fields, value: Value) -> str:
    operator, expected, subject = operator_of(condition), condition.get("value"), operand(value.code)
    not_null = f"{subject} is not none" if value.nullable else None
    if value.type == "array[file]" and operator in ("contains", "not contains", "all of"):
        group = condition.part("sub_variable_condition")
        group.ignore("case_id")
        return combined(group, [_of_files(site, one, subject) for one in group.parts("conditions")])
    match operator:
        case "empty":
            return f"not {subject}"
        case "not empty":
            return value.code
        case "null" | "not exists":
            return f"{subject} is none"
        case "not null" | "exists":
            return f"{subject} is not none"
        case "is" | "is not":
            sign = "==" if operator == "is" else "!="
            return _both(
                not_null if sign == "!=" else None, f"{subject} {sign} {_expected(site, expected, value.type)}"
            )
        case _ if operator in NUMBER_SIGNS:
            number = _expected(site, expected, "boolean" if value.type == "boolean" else "number")
            return _both(not_null if operator != "=" else None, f"{subject} {NUMBER_SIGNS[operator]} {number}")
    # The rest are false of anything empty, whatever it is compared with.
    wanted = _expected(site, expected, value.item("").type if value.is_list else "string")
    is_plain = expected and isinstance(expected, str) and not REFERENCE.search(expected) and not value.nullable
    filled = None if is_plain else subject
    match operator:
        case "contains":
            return _both(filled, f"{wanted} in {subject}")
        case "not contains":
            return f"{wanted} not in {subject}" if is_plain else f"not {subject} or {wanted} not in {subject}"
        case "start with" | "end with":
            return _both(filled, f"{atom(value.code)}.{operator.split()[0]}swith({wanted})")
        case "in" if isinstance(expected, list):
            return _both(subject if "" in expected else None, f"{subject} in {wanted}")
        case "not in" if isinstance(expected, list):
            return f"not {subject} or " * ("" in expected) + f"{subject} not in {wanted}"
        case "all of" if isinstance(expected, list):
            return _both(subject, *(f"{literal(item)} in {subject}" for item in expected))
    raise Unsupported(f"It has the comparison {brief(operator)} with {brief(expected)}. Write it in a Condition node.")


def _both(*tests: str | None) -> str:
    return all_of(tests) or "true"


def _expected(site: Site, expected: Json, kind: str) -> str:
    if isinstance(expected, list):
        return literal(expected)
    text = "" if expected is None else as_text(expected)
    if kind == "boolean" and not REFERENCE.search(text):
        return literal(bool(typed(text, kind)))
    if kind != "number":
        return operand(expression_of(site, text))
    if (number := number_of(site, text)) is None:
        raise Unsupported(f"It compares a number with {brief(text)}. Write the comparison in a Condition node.")
    return operand(number)


def _of_files(site: Site, condition: Fields, files: str) -> str:
    """Whether any file passes; or, for an operator that says "not", whether all do."""
    key, operator, expected = condition.text("key"), operator_of(condition), condition.get("value")
    is_negated, operator = "not" in operator, operator.replace("not", "").strip()
    attribute = {"size": "size", "name": "name", "extension": "name", "type": "media_type", "mime_type": "media_type"}
    if key not in attribute:
        raise Unsupported(f"It tests a file's {key}, which a file does not have here. Use a Condition node.")
    values = f"{files} | map(attribute='{attribute[key]}')"
    if key == "size" and operator in NUMBER_SIGNS:
        test = f"{values} | select('{NUMBER_SIGNS[operator]}', {_expected(site, expected, 'number')}) | length > 0"
    elif key == "type":
        wanted = expected if isinstance(expected, list) else [expected]
        others = [kind for kind in MEDIA_KINDS if kind not in wanted]
        picked = f"reject('in', {literal(others)})" if "document" in wanted else f"select('in', {literal(wanted)})"
        test = f"{values} | map('truncate', 5, true, '', 0) | {picked} | length > 0"
    elif operator == "empty":
        test = f"'' in {values}"
    elif operator in ("contains", "start with", "end with", "is"):
        # Jinja cannot test a part of each text, so they are searched as the lines of one.
        text = as_text(expected or "")
        text = "." + text.removeprefix(".") if key == "extension" else text
        before = "\n" if operator in ("start with", "is") and key != "extension" else ""
        after = "\n" if operator in ("end with", "is") else ""
        lines = f"'\\n' ~ {values} | join('\\n'){' | lower' * (key == 'extension')} ~ '\\n'"
        test = f"{literal(before + text + after)} in {lines}"
    else:
        raise Unsupported(f"It tests a file's {key} by {brief(operator)}. Write that in a Condition node.")
    return f"not ({test})" if is_negated else test
