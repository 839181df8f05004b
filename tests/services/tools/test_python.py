import functools
import sys

import pytest

from support.graphs import call, document, finish, value


def test_arguments_become_what_the_hints_name(shed):
    shed.write("""
        from __future__ import annotations
        import datetime, enum
        from dataclasses import dataclass
        from typing import TYPE_CHECKING
        from pydantic import BaseModel, Field
        if TYPE_CHECKING:
            from absent import Thing

        class Size(enum.Enum):
            S = "small"
        class Item(BaseModel):
            count: int
        @dataclass
        class Place:
            town: str

        def ship(n: int, /, day: datetime.date, size: Size, item: Item, to: Place, code: str, thing: Thing,
                 *, note: str = None, limit: int = Field(3, gt=0), **more):
            return [n + 1, day.weekday(), size.name, item, to, code, thing, note, limit, more]
    """)
    given = {"day": "2030-01-01", "size": "small", "item": {"count": "2"}, "to": {"town": "Hull"}, "code": 17}
    assert shed.value("kit.ship", n="4", thing=[1], note=None, extra=1, **given) == [
        *(5, 1, "S", {"count": 2}, {"town": "Hull"}, "17", [1], None, 3, {"extra": 1})
    ]


def test_bad_arguments_are_all_named_and_the_tool_does_not_run(shed):
    shed.write("def add(first: int, second: int): raise SystemExit")
    error = shed.error("kit.add", first="soon", secnd=1)
    assert error["kind"] == "arguments"
    assert all(part in error["message"] for part in ("'first' is \"soon\"", "'second' is missing", "mean 'second'"))


def test_a_description_comes_from_hints_and_the_docstring(shed):
    shed.write('''
        from os import getcwd
        from typing import Annotated, Literal
        from stepwire import idempotent

        @idempotent
        def find(title: str, shelf: Annotated[Literal["a", "b"], "Where to look."] = "a"):
            """Find a book.

            Args:
                title: Its title.
            """
        def _private(): ...
    ''')
    (found,) = shed.describe("kit.*", "kit.find").values()
    assert (found["name"], found["description"], found["idempotent"]) == ("kit.find", "Find a book.", True)
    assert found["parameters"]["required"] == ["title"]
    assert found["parameters"]["properties"] == {
        "title": {"type": "string", "description": "Its title."},
        "shelf": {"type": "string", "enum": ["a", "b"], "default": "a", "description": "Where to look."},
    }


def test_any_callable_can_be_handed_over(shed):
    async def double(x: int):
        return x * 2

    class Counter:
        async def __call__(self, up_to: int):
            return list(range(up_to))

    def numbers(count: int):
        yield from range(count)

    async def letters():
        yield "a"

    shed.functions = {
        "wrapped": functools.wraps(double)(lambda **args: double(**args)),
        "bound": functools.partial(lambda a, b: a - b, 10),
        "counter": Counter(),
        "numbers": numbers,
        "calculator": letters,
    }
    assert shed.value("wrapped", x="4") == 8
    assert shed.value("bound", b=3) == 7
    assert shed.value("counter", up_to="2") == shed.value("numbers", count=2) == [0, 1]
    assert shed.value("calculator") == ["a"]


def test_a_dicts_views_are_lists_and_a_relative_path_is_explained(shed):
    shed.write("def views(): return {'keys': {'a': 1}.keys(), 'items': {'a': 1}.items()}\ndef read(): open('no.csv')")
    assert shed.value("kit.views") == {"keys": ["a"], "items": [["a", 1]]}
    assert "Path(__file__)" in shed.error("kit.read")["message"]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="hints are evaluated at once")
def test_a_hint_may_name_what_only_a_type_checker_imports(shed):
    shed.write("def add(a: int, b: Unknown) -> Unknown: return a + b")
    assert shed.value("kit.add", a="1", b=2) == 3


def test_a_tool_cannot_change_the_state(shed):
    shed.write("def spoil(data): data['items'].append(2)")
    nodes = {"data": value({"items": [1]}), "spoil": call("kit.spoil", {"data": "{{ data }}"}), "done": finish("data")}
    assert shed.run(document("start-data-spoil-done", **nodes)).outputs == {"data": {"items": [1]}}
