import pytest

from stepwire.services.tools.catalog import known_tools

KIT = '''
import pathlib
from typing import Literal, Optional
from elsewhere import imported, inject

pathlib.Path(__file__).with_name("ran").touch()
made = inject(print)

def order(number: int, tags: list[str] | None = None, size: Literal["s", "l"] = "s", note: Optional[str] = None):
    """Find an order.

    :param number: Its number.
    """
order.idempotent = True

@inject
def injected(database, number): ...

def wrapped(database): ...
wrapped = inject(wrapped)

try:
    def anything(**options): ...
except ImportError:
    pass
'''


@pytest.fixture(autouse=True)
def kit(shed):
    shed.write(KIT)
    yield
    assert not (shed.folder / "ran").exists()


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("kit.order", {"number": 1, "tags": ["a", 2], "note": None}),
        ("kit.order", {"number": "12", "size": "{{ 's' }}"}),
        ("kit.order", "{{ {'number': 1} }}"),
        ("kit.injected", {"number": 1}),
        ("kit.anything", {"x": 1}),
        ("kit.imported", {"x": 1}),
        ("kit.made", {}),
        ("kit.wrapped", {}),
        ("calculator", {"expression": 5}),
    ],
)
def test_a_sound_call_raises_no_alarm(shed, name, args):
    assert shed.problems(name, args) == []


@pytest.mark.parametrize(
    ("name", "args", "more", "severity", "said"),
    [
        ("kit.ordr", {}, {}, "error", "Did you mean 'kit.order'?"),
        ("order", {}, {}, "error", "Did you mean 'kit.order'?"),
        ("mail.send", {}, {}, "error", "Add 'mail' to the graph's tools"),
        ("kit.*", {}, {}, "error", "is a pattern"),
        ("{{ 'a' }}", {}, {}, "error", "in allow"),
        ("{{ 'a' }}", {}, {"allow": ["kit.x*"]}, "error", "no tool 'kit.x*'"),
        ("kit.anything", {}, {"fallbacks": ["kit.gone"]}, "error", "no tool 'kit.gone'"),
        ("kit.anything", {}, {"fallbacks": ["kit.order"]}, "warning", "'number' is missing"),
        ("kit.order", {"number": 1, "tag": []}, {}, "warning", "Did you mean 'tags'?"),
        ("kit.order", {"number": "soon"}, {}, "warning", "should be of type integer"),
        ("kit.order", {"number": 1, "size": "m"}, {}, "warning", 'one of "s", "l"'),
        ("kit.order", {"number": 1, "tags": "a"}, {}, "warning", "a list of items of type string or"),
        ("read_file", {"path": "a"}, {}, "warning", "names its folder"),
    ],
)
def test_a_fault_is_named_with_its_remedy(shed, name, args, more, severity, said):
    ((found, message),) = shed.problems(name, args, **more)
    assert found == severity and said in message


def test_a_file_that_cannot_be_parsed_is_an_error(shed):
    shed.write("def fine(): ...\ndef broken(:\n")
    assert shed.problems("kit.fine") == [("error", "kit.py, line 2: invalid syntax.")]
    (shed.folder / "kit.py").unlink()
    assert "There is no file" in shed.problems("kit.fine")[0][1]


def test_the_picker_gets_typed_arguments(shed):
    tools = {tool.name: tool for tool in known_tools(shed.program().tools, shed.folder)}
    assert list(tools)[:5] == ["kit.order", "kit.injected", "kit.wrapped", "kit.anything", "calculator"]
    order = tools["kit.order"]
    assert (order.description, order.idempotent, order.parameters["required"]) == ("Find an order.", True, ["number"])
    assert order.parameters["properties"]["number"] == {"type": "integer", "description": "Its number."}
    assert list(tools["http_get"].parameters["properties"]) == ["url", "query", "headers", "read_as", "full"]


def test_an_address_that_the_hosts_do_not_allow_is_found_before_a_run(shed):
    shed.top = {"access": {"hosts": ["shop.test"]}}
    ((severity, message),) = shed.problems("http_get", {"url": "http://shop.test:8000/a"})
    assert severity == "warning" and 'Add "shop.test:8000"' in message
    assert shed.problems("http_get", {"url": "https://shop.test/a"}) == []
    assert shed.problems("http_get", {"url": "{{ 'https://shop.test' }}/a"}) == []
