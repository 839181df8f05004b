import pytest

KIT = """
import helpers
from rates import tax, fee as charge
from lib import deep

RATE = 2
TABLE = {}
TABLE["a"] = 1
OTHER = 5
STEPS = []
LIMIT = 0

def _register(function):
    STEPS.append(function)
    return function

@_register
def _step(): return "step"

def _scale(x): return x * RATE  # comment

def raise_limit():
    global LIMIT
    LIMIT = 10

def price(x):
    from late import extra
    return _scale(x), TABLE, STEPS, LIMIT, helpers.used(), tax(), extra, deep.inner()

def unrelated(): return OTHER, charge(), "unrelated"

if __name__ == "__main__":
    print("script", unrelated())
"""
FILES = {
    "kit.py": KIT,
    "helpers.py": "from base import *\ndef used(): return shared(), 'used'\ndef unused(): return 'unused'",
    "base.py": "def shared(): return 'shared'\ndef spare(): return 'spare'",
    "rates.py": "def tax(): return 'vat'\ndef fee(): return 'postage'",
    "late.py": "extra = 'lazy'",
    "lib/deep.py": "def inner(): return 'nested'",
}


@pytest.mark.parametrize(
    ("old", "new", "matters"),
    [
        ("RATE = 2", "RATE = 3", True),
        ("x * RATE", "x + RATE", True),
        ('TABLE["a"] = 1', 'TABLE["a"] = 2', True),
        ('"step"', '"other step"', True),
        ("LIMIT = 10", "LIMIT = 11", True),
        ("tax, fee as charge", "fee as tax, fee as charge", True),
        *[(f"'{word}'", "'edited'", True) for word in ("used", "shared", "vat", "lazy", "nested")],
        *[(f"'{word}'", "'edited'", False) for word in ("unused", "spare", "postage")],
        ("OTHER = 5", "OTHER = 6", False),
        ('"unrelated"', '"edited"', False),
        ('"script"', '"edited"', False),
        ("# comment", "# edited\n\n", False),
        ("import helpers", "import helpers, json", False),
    ],
)
def test_a_version_follows_what_the_function_uses(shed, old, new, matters):
    for name, text in FILES.items():
        shed.write(text, name)
    before = shed.version("kit.price")
    (name,) = [name for name, text in FILES.items() if old in text]
    shed.write(FILES[name].replace(old, new), name)
    assert (shed.version("kit.price") != before) == matters


def test_a_version_does_not_depend_on_the_folder(shed):
    shed.top = {"tools": {side: {"python": f"{side}/kit.py"} for side in "ab"}}
    for side in "ab":
        for name, text in FILES.items():
            shed.write(text, f"{side}/{name}")
    assert shed.version("a.price") == shed.version("b.price")


def test_a_handed_function_is_known_by_its_code(shed):
    def version(source):
        names = {"__name__": "script"}
        exec(source, names)
        shed.functions = {"f": names["f"]}
        return shed.version("f")

    source = "RATE = 2\ndef g(x): return x * RATE\ndef h(): return 7\ndef f(x): return [g(y) for y in x]"
    assert version(source) == version("\n" + source.replace("7", "8"))
    assert len({version(source), version(source.replace("2", "3")), version(source.replace("*", "+"))}) == 3
