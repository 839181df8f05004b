import pytest

from stepwire.graph.checks import check
from stepwire.graph.file import save_document
from stepwire.graph.typed_keys import find_typed_keys
from support.graphs import LIST, NUMBER, branch, call, collect, document, finish, include, question, required, value

AMOUNT = {"amount": required("integer")}
TEXT = {"text": required("string")}
SUM = call("calculator", {"expression": "1 + 1"})
DECISION = {
    "type": "llm",
    "prompt": "Decide",
    "schema": {"type": "object", "properties": {"action": {"type": "string", "enum": ["tool", "answer"]}}},
}


def optional(reader, **more):
    """`extra` runs only for a large amount, and `read` runs either way."""
    wires = "start-size size:big-extra-read size:else-read read-done"
    return document(wires, AMOUNT, size=branch(big="amount > 100"), extra=value("{{ amount }}"), read=reader, **more)


WARNED = {
    "missing on a path": (optional(value("{{ extra }}")), "read", ["'extra'", "start → size (else) → read", "default"]),
    "a field is not guarded by default": (optional(value("{{ extra.x | default(1) }}")), "read", ["'extra'"]),
    "the wrong guard": (optional(value("{{ extra if amount > 50 else 0 }}")), "read", ["'extra'"]),
    **{
        f"a variable that guards nothing: {text}": (optional(value(text)), "read", ["'extra'"])
        for text in (
            "{% set has = extra is defined %}{% if not has %}{{ extra }}{% endif %}",
            "{% set has = amount is defined %}{% if has %}{{ extra }}{% endif %}",
            "{% set copy = extra %}{{ copy }}",
            "{% for i in [0, 1] %}{% if i %}{{ extra }}{% endif %}{% endfor %}",
        )
    },
    "one template over different values": (
        document(
            "start-bump-a-done start-b-done",
            {"n": NUMBER, "m": required("integer")},
            bump=value(1, output="n"),
            a=value("{{ n * m }}", output="k"),
            b=value("{{ n * m }}", output="k"),
        ),
        "a",
        ["conflict"],
    ),
    "in a memory query": (optional({"type": "memory", "op": "recall", "query": "{{ extra }}"}), "read", ["query"]),
    "written later": (document("start-a-b-done", a=value("{{ b }}"), b=value(1)), "a", ["'b'", "start → a"]),
    "written beside": (document("start-a-done start-b-done", a=value("{{ b }}"), b=value(1)), "a", ["'b'"]),
    "declared without a value": (document("start-done", {"k": {}}, done=finish("k")), "done", ["input"]),
    "the result of a failed step": (
        document("start-t-done t:error-done", t=SUM, done=finish("t")),
        "done",
        ["'t'", "t (error)"],
    ),
    "an error where none happened": (document("start-a-done", a=value("{{ error.kind }}")), "a", ["error port"]),
    "only from the second round": (
        document("start-a-c c:again-b-a c:else-done", TEXT, a=value("{{ b }}"), b=value(1), c=branch(again="text")),
        "a",
        ["'b'"],
    ),
    "an optional branch at an end": (
        document(
            "start-a-done start-c c:yes-b-done",
            AMOUNT,
            a=value(1),
            b=value(2),
            c=branch(yes="amount > 1"),
            done=finish("b"),
        ),
        "done",
        ["'b' does not run when 'c' leaves by 'else'"],
    ),
    "after the catch": (
        document("start-t-b-done rescue-sorry", t=SUM, b=value(1), rescue={"type": "catch"}, sorry=finish("b")),
        "sorry",
        ["t (error) → rescue → sorry"],
    ),
    "parallel writers": (
        document("start-left-done start-right-done", left=value(1, output="p"), right=value(2, output="p")),
        "right",
        ["'left'", "'p'", "'done'", "append"],
    ),
    "an input against a number": (
        document("start-c c:big-done c:else-done", TEXT, c=branch(big="text > 3")),
        "c",
        ["text | float"],
    ),
    "a model's text against a number": (
        document("start-m-c c:big-done c:else-done", m={"type": "llm", "prompt": "Rate it"}, c=branch(big="7 <= m")),
        "c",
        ["the text m"],
    ),
    **{
        f"{name} against a number": (
            document("start-a-b-done", TEXT | {"limit": {"default": "5"}}, a=writer, b=value("{{ " + test + " }}")),
            "b",
            ["the text"],
        )
        for name, writer, test in [
            ("a copy of text", value("{{ text }}"), "a > 1"),
            ("a field", value({"score": "{{ text.strip() }}"}), "a.score > 1"),
            ("a typed answer", question("How much?", ()), "a > (text | length) - 1"),
            ("a subgraph's text", include(document("start-m-done", m=value("7"), done=finish("m"))), "a.m > 1"),
            ("a quoted default", value(1), "a < limit"),
        ]
    },
    "parallel ends": (
        document("start-a-one start-b-two", a=value(1), b=value(2), one=finish(x="a"), two=finish(x="b")),
        "two",
        ["'one'", "'x'"],
    ),
    "a catch with no end": (
        document("start-t-done rescue-a", t=SUM, a=value(1), rescue={"type": "catch"}),
        "rescue",
        ["to an end"],
    ),
    "a quoted number": (document("start-a-done", AMOUNT, a=value("{{ amount == '3' }}")), "a", ["quotes"]),
    "a field that the schema lacks": (
        document("start-d-done", d=DECISION, done=finish(x="d.acton")),
        "done",
        ["'action'"],
    ),
    "a choice that the schema lacks": (
        document("start-d-a-done", d=DECISION, a=value("{{ d.action == 'tools' }}")),
        "a",
        ["'tool'?"],
    ),
    "single braces": (document("start-m-done", TEXT, m={"type": "llm", "prompt": "Say {text}"}), "m", ["{{ text }}"]),
    "unreachable": (document("start-done", a=value(1)), "a", ["never runs"]),
    "a silently skipped join": (
        document(
            "start-order-refund-done start-risk risk:safe-refund",
            AMOUNT,
            order=value(1),
            risk=branch(safe="amount < 9"),
            refund=value(1),
        ),
        "risk",
        ["'else'", "'refund'", "needs"],
    ),
    "no end": (document("start-a", a=value(1)), "start", ["Add an end"]),
    "a dead end": (document("start-ask ask:yes-done", ask=question("Go?")), "ask", ["'no'", "no end"]),
    "a loop with no way out": (document("start-a-a a-done", a=value(1)), "a", ["limit"]),
    "a join outside a loop": (
        document(
            "start-a-c c:again-a c:else-done a-log start-log",
            TEXT,
            a=value(1),
            c=branch(again="text"),
            log=value(2, needs="any"),
        ),
        "log",
        ["whole loop"],
    ),
    **{
        f"{rounds} rounds past the step limit": (
            document(f"start-a-c c:again-a({rounds}) c:else-done", TEXT, top, a=value(1), c=branch(again="text")),
            "c",
            ["limits.steps"],
        )
        for rounds, top in [(6000, {}), (30, {"limits": {"steps": 50}})]
    },
    "a history that nothing records": (
        document(
            "start-m-done",
            {"turns": LIST | {"scope": "conversation"}},
            m={"type": "llm", "prompt": "Hi", "history": "turns", "record": False},
        ),
        "m",
        ["'turns'", "record"],
    ),
    "a constant": (
        document("start-a-done", {"k": {"default": 1, "constant": True}}, a=value(2, output="k")),
        "a",
        ["constant"],
    ),
    "extend": (document("start-a-done", a=value([1], write="extend")), "a", ["append"]),
    "a result of the wrong type": (document("start-a-done", {"n": NUMBER}, a=value("x", output="n")), "a", ["integer"]),
    "a repeated wire": (document("start-a-done start-a", a=value(1)), "start", ["2 wires"]),
    "a limit port with no loop": (document("start-a-done a:limit-done", a=value(1)), "a", ["never taken"]),
    "chat": (document("start-done", TEXT, {"chat": {"input": "txt"}}), None, ["'text'?"]),
}


@pytest.mark.parametrize("case", WARNED)
def test_a_fault_gets_one_warning_with_its_node_and_remedy(case):
    graph, node, words = WARNED[case]
    (problem,) = check(graph)
    assert (problem.severity, problem.node) == ("warning", node)
    assert [word for word in words if word not in problem.message] == []


SOUND = {
    "default": optional(value("{{ extra | default(0) }}")),
    "is defined": optional(value("{% if extra is defined and extra.x %}{{ extra }}{% endif %}")),
    "is not defined": optional(value("{{ 0 if extra is not defined else extra }}")),
    "elif": optional(
        value("{% if extra is undefined %}-{% elif extra > 1 %}{{ extra }}{% else %}{{ extra }}{% endif %}")
    ),
    **{
        f"a guard in a variable: {text}": optional(value(text))
        for text in (
            "{% set has = extra is defined %}{% if has %}{{ extra }}{% endif %}",
            "{% set has = extra is defined %}{% set lacks = not has %}{{ 0 if lacks else extra }}",
            "{% set big = amount > 100 %}{{ big and extra.x }}",
            "{% set some = extra | default(none) %}{% if some %}{{ extra }}{% endif %}",
            "{% with has = extra is defined %}{{ extra if has }}{% endwith %}",
            "{% set has = 0 %}{% if extra is defined %}{% set has = 1 %}{% endif %}{{ extra if has }}",
            "{% set s = namespace(has=0) %}{% set s.has = extra is defined %}{{ extra if s.has }}",
        )
    },
    "variables that each double the last": optional(
        value("{% set v0 = amount %}" + "".join(f"{{% set v{n + 1} = v{n} and v{n} %}}" for n in range(60)))
    ),
    **{
        f"one template on parallel branches: {ours}": document(
            "start-a-done start-b-done", AMOUNT, a=value(ours, output="k"), b=value(theirs, output="k")
        )
        for ours, theirs in [("{{ amount + 1 }}", "{{amount+1}}"), ({"n": "#{{ amount }}"}, {"n": "#{{ amount }}"})]
    },
    "the same test again": optional(value("{{ extra if amount > 100 else 0 }}")),
    "a stricter test": optional(value("{{ extra if 1 and amount >= 500 else 0 }}")),
    "the port taken": optional(value("{{ extra if size == 'big' else 0 }}")),
    "the length of a stand-in": optional(value("{{ extra if extra | default('') | trim | length > 0 else 0 }}")),
    "the node that failed": document(
        "start-book-pay-done rescue-c c:paying-undo-sorry c:else-sorry",
        book=SUM,
        pay=SUM,
        rescue={"type": "catch"},
        c=branch(paying="error.node == 'pay'"),
        undo=value("{{ book }}"),
        sorry=finish(),
    ),
    "a long chain of copies, listed backwards": document(
        "start-" + "-".join(f"k{n}" for n in range(600)) + "-done",
        done=finish(x="k599.total"),
        **{f"k{n}": value(f"{{{{ k{n - 1} }}}}") if n else value({"total": 1}) for n in reversed(range(600))},
    ),
    "a local name": optional(value("{% for extra in [1] %}{{ extra }}{% endfor %}")),
    "a guard in a condition": document(
        "start-c c:yes-x-g c:else-g g:has-use-done g:else-done",
        TEXT,
        c=branch(yes="'a' in text"),
        x=value(1),
        g=branch(has="x is defined"),
        use=value("{{ x }}"),
    ),
    "one or the other": document(
        "start-c c:yes-a-done c:else-b-done",
        TEXT,
        c=branch(yes="text"),
        a=value(1),
        b=value(2),
        done=finish(x="a | default(b)"),
    ),
    "exclusive writers beside a parallel branch": document(
        "start-c c:yes-a-done c:else-b-done start-d-done",
        TEXT,
        c=branch(yes="text"),
        a=value(1, output="k"),
        b=value(2, output="k"),
        d=value(3),
        done=finish("k", "d"),
    ),
    "a join that needs its guard": document(
        "start-order-refund-done start-risk risk:safe-ok-refund risk:else-no-done",
        AMOUNT,
        order=value(1),
        risk=branch(safe="amount < 9"),
        ok=value(1),
        no=value(1),
        refund=value("{{ order }} {{ ok }}"),
    ),
    "an optional branch that is gathered": document(
        "start-a-all-done start-c c:yes-b-all", TEXT, a=value(1), b=value(2), c=branch(yes="text"), all=collect()
    ),
    "a side branch": document("start-a-done start-log", a=value(1), log=value(2)),
    "equal values": document("start-a-done start-b-done", a=value(1, output="k"), b=value(1, output="k")),
    "a merge rule": document("start-a-done start-b-done", {"k": LIST}, a=value(1, output="k"), b=value(2, output="k")),
    "a writer that has seen the other": document(
        "start-a-b-done a-c-done", a=value(1, output="k"), b=value(2, output="k"), c=value(3)
    ),
    "cases that cover every number": document(
        "start-c c:small-done c:big-done", AMOUNT, c=branch(small="amount < 10", big="amount >= 10")
    ),
    "opposite cases": document(
        "start-c c:a-d c:b-d d:a-e d:b-e e:a-done e:b-done",
        AMOUNT | TEXT,
        c=branch(a="amount > text | length", b="amount <= text | length"),
        d=branch(a="'x' in text", b="'x' not in text"),
        e=branch(a="amount % 2 == 0", b="amount % 2 == 1"),
    ),
    "a read from the second round on": document(
        "start-tally-note-m-c c:again-fix-tally c:else-done",
        {"n": {"merge": "sum"}, "log": LIST},
        tally=value(1, output="n"),
        note=value("{{ n }}", output="log"),
        m={"type": "llm", "prompt": "{{ fix if n > 1 else '' }} {% if log | length > 1 %}{{ fix }}{% endif %}"},
        c=branch(again="'no' in m"),
        fix=value(1),
    ),
    "cases that cover every choice": document(
        "start-d-c c:a-done c:b-done", d=DECISION, c=branch(a="d.action == 'tool'", b="d.action == 'answer'")
    ),
    "a loop that takes its first round": document(
        "start-count-c c:more-work-count c:else-done",
        {"n": NUMBER},
        count=value("{{ n + 1 }}", output="n"),
        c=branch(more="n < 3"),
        work=value(1),
        done=finish("work"),
    ),
    "a limit reached only after a round": document(
        "start-m-c c:again-fix-m(2) c:else-done fix:limit-sorry",
        m={"type": "llm", "prompt": "{{ fix | default('') }}"},
        c=branch(again="'no' in m"),
        fix=value(1),
        sorry=finish("fix", "m"),
    ),
    "a long loop within its step limit": document(
        "start-a-c c:again-a(6000) c:else-done", TEXT, {"limits": {"steps": 20_000}}, a=value(1), c=branch(again="text")
    ),
    "a long loop that is plainly finite": document("start-a-a(60000) a:limit-done", a=value(1)),
    "a retry loop": document(
        "start-t-done t:error-t(2) t:limit-degrade-done",
        t=SUM,
        degrade=value("{{ error.message }}", output="t"),
        done=finish("t"),
    ),
    "a catch": document(
        "start-note-t-done rescue-sorry",
        note=value(1),
        t=SUM,
        rescue={"type": "catch"},
        sorry=finish("note", e="error.node"),
    ),
    "converted text": document(
        "start-a-done", TEXT, a=value("{{ text | int > 3 and text | length > 3 and text.lower() }}")
    ),
}


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_graph_gets_no_warning(case):
    assert check(SOUND[case]) == []


def test_subgraphs_are_checked_and_errors_come_first():
    inner = optional(value("{{ extra }}"))
    graph = document("start-sub-a-done", sub=include(inner, {"amount": 1}), a=value("{{ sbu }}"))
    error, warning = check(graph)
    assert (error.severity, error.node, "'sub'?" in error.message) == ("error", "a", True)
    assert (warning.inside, warning.node, warning.setting) == (("sub",), "read", "value")


def test_a_fault_is_found_behind_a_long_row_of_guards_and_fallible_steps():
    nodes = {f"c{n}": branch(ok=f"t{n} > 0") for n in range(25)} | {f"t{n}": SUM for n in range(25)}
    wires = " ".join(f"t{n}-c{n} t{n}:error-sorry c{n}:else-sorry c{n}:ok-t{n + 1}" for n in range(25))
    graph = document(f"start-t0 {wires} t25-late-done", t25=value("{{ late }}"), late=value(1), sorry=finish(), **nodes)
    assert [problem.node for problem in check(graph)] == ["t25"]


KEY = "a1b2c3d4e5f6a7b8c9d0"
FETCH = call("http_get", {"url": f"https://shop.test/orders?api_key={KEY}"})
LEAKY = document("start-fetch-done", top={"access": {"hosts": ["shop.test"]}}, fetch=FETCH)


def test_a_typed_key_is_reported_once_wherever_its_graph_stands(tmp_path):
    save_document(LEAKY, tmp_path / "inner.json")
    graph = document("start-inline-filed-done", inline=include(LEAKY), filed=include("inner.json"))
    problems = check(graph, tmp_path / "outer.json")
    assert [(one.inside, one.node, one.setting) for one in problems] == [
        (("inline",), "fetch", "args"),
        (("filed",), "fetch", "args"),
    ]
    assert KEY not in str(problems)


def test_a_typed_key_is_reported_in_a_graph_that_does_not_load():
    graph = document("start-fetch-a-done", fetch=FETCH, a=value(1, outptu="x"))
    error, warning = check(graph)
    assert error.severity == "error"
    assert warning == find_typed_keys(graph)[0].problem()
