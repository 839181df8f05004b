import pytest

from stepwire.graph.checks import check
from stepwire.graph.node import PYTHON_TOOL_FIX
from support.graphs import document

INPUTS = {"row": {"a": 1, "b": 2}, "text": "x21"}


def code(source):
    return {"type": "code", "source": source, "inputs": INPUTS}


def warnings(source):
    return [problem.message for problem in check(document("start-step-done", step=code(source)))]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("import json, uuid\nuuid.uuid4().hex", "line 1: the sandbox cannot run `import uuid`"),
        ("def f():\n    import numpy as np\nf()", "line 2: the sandbox cannot run `import numpy as np`"),
        ("from collections import Counter, OrderedDict\n1", "`from collections import OrderedDict`"),
        ("1\ndel row['a']\nrow", "line 2: the sandbox cannot run the 'del' statement"),
        ("def f():\n    yield 1\nlist(f())", "yield"),
        ("class A:\n    @property\n    def x(self): return 1\nA().x", "method decorators"),
        ("import re\nre.sub(r'\\d+', lambda m: m[0], text)", "`re.sub(…, a function, …)`"),
        ("from re import sub as s\ndef f(m): return ''\ns('1', f, text)", "a function"),
        ("import re\np = re.compile('1')\np.sub(lambda m: '', text)", "`.sub(a function, …)`"),
        ("import re\nre.subn('1', '', text)", "re.subn"),
        ("text.format_map(row)", ".format_map"),
        ("sorted(row, key=str.lower)", "`str.lower`"),
        ("max(row, key=row.get)", "`.get` without calling it"),
        ("callable(row)", "callable"),
        ("open(text).read()", "open"),
        ("from pathlib import Path\nPath(text).read_text()", "read_text"),
        ("import os\nos.getenv('HOME')", "os.getenv"),
    ],
)
def test_what_would_fail_is_said_beforehand(shed, source, said):
    (message,) = warnings(source)
    assert said in message and message.endswith(PYTHON_TOOL_FIX)
    assert shed.step(code(source)).status == "failed"


@pytest.mark.parametrize(
    "source",
    [
        "import re\n[re.sub(r'\\d', '', text, flags=re.I), re.match('x', text).group(0), re.compile('x').pattern]",
        "import datetime as dt\ndt.datetime.strptime('2020', '%Y').date().isoformat() + str(dt.timedelta(days=1).days)",
        "from datetime import datetime, timezone\ndatetime.now(timezone.utc).year",
        "import json, math\njson.loads(json.dumps(row, indent=2, ensure_ascii=False)), math.pi, math.floor(1.5)",
        "from collections import Counter, defaultdict\nCounter(text).most_common(1), defaultdict(list)['a']",
        "sorted(row.items(), key=lambda pair: pair[1], reverse=True), ', '.join(row), text.split('2', maxsplit=1)",
        "dict(a=1), dict.fromkeys(row), max([], default=0), round(1.5, 1), isinstance(text, str), '{n}'.format(n=1)",
        "def callable(x): return x\nclass A:\n    def __init__(self): self.count = 1\ncallable(A().count)",
        "try:\n    import uuid\nexcept ImportError:\n    uuid = None\nuuid and uuid.uuid4()",
        "import csv, hashlib, base64\nhashlib.sha256(text.encode()).hexdigest(), list(csv.reader([text]))",
        "from decimal import Decimal\nstr(Decimal('1.25').quantize(Decimal('0.1')))",
        "from dataclasses import dataclass, field\n@dataclass\nclass A:\n    index: int\nA(index=1).index",
        "from collections import namedtuple\nbook = namedtuple('Book', 'title count')('a', 1)\nbook.title",
        "import itertools, functools, random\nfunctools.reduce(lambda a, b: a + b, itertools.chain([1], [2]))",
        "try:\n    int(text)\nexcept ValueError as error:\n    print(error.args, end='')\neval('1')",
    ],
)
def test_what_runs_draws_no_warning(shed, source):
    assert shed.step(code(source)).error is None
    assert warnings(source) == []


def test_the_code_itself_is_not_run(capfd):
    assert warnings("print('ran')\nwhile True: pass\n1") == [] and "ran" not in capfd.readouterr().out
