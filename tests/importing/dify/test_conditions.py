from support.dify_flows import when

VALUES = {"s": "abc", "e": "", "z": None, "n": 3, "b": False, "words": ["a", "b"], "o": {"k": "v"}}
TRUE = [
    *[("s", "contains", "b"), ("s", "start with", "a"), ("s", "end with", "c"), ("s", "is", "{{#given.s#}}")],
    *[("s", "is not", "ABC"), ("s", "in", ["abc"]), ("z", "not in", ["a"]), ("z", "not contains", "a")],
    *[("e", "empty"), ("z", "empty"), ("z", "null"), ("e", "not null"), ("z", "not exists"), ("o.k", "is", "v")],
    *[("n", "=", "3"), ("n", "≠", "4"), ("n", ">", "2.5"), ("n", "≤", "{{#given.n#}}"), ("n", "≥", 3)],
    *[("b", "is", False), ("b", "is not", "true"), ("words", "contains", "a"), ("words", "all of", ["b", "a"])],
]
FALSE = [
    *[("e", "contains", ""), ("z", "contains", "a"), ("z", "start with", "a"), ("z", "is not", "a"), ("z", "is", "")],
    *[("s", "not contains", "b"), ("s", "empty"), ("e", "not empty"), ("e", "in", [""]), ("z", "exists")],
    *[("n", "<", "3"), ("z", ">", "0"), ("z", "≠", "1"), ("words", "contains", "ab"), ("words", "all of", ["a", "c"])],
]


def results(made, conditions, **inputs):
    for number, condition in enumerate(conditions):
        made.choice(f"c{number}", condition)
        made.last = f"c{number}:true c{number}:false"
    return list(made.end(**{f"c{n}": f"c{n}.result" for n in range(len(conditions))}).outputs(**inputs).values())


def test_every_operator(flow):
    conditions = [when(f"given.{name}", *rest) for name, *rest in (*TRUE, *FALSE)]
    assert results(flow().values(**VALUES), conditions) == [True] * len(TRUE) + [False] * len(FALSE)


def test_conditions_on_files(flow, tmp_path):
    def any_file(key, operator, value):
        inner = {
            "logical_operator": "and",
            "conditions": [{"key": key, "comparison_operator": operator, "value": value}],
        }
        return when("sys.files", "contains") | {"sub_variable_condition": inner}

    files = [tmp_path / "notes.TXT", tmp_path / "cat.png"]
    files[0].write_text("hello"), files[1].write_bytes(b"\x89PNG\r\n\x1a\n")
    true = [("type", "in", ["image"]), ("type", "in", ["document"]), ("extension", "is", "txt"), ("size", ">", "6")]
    true += [("name", "start with", "cat"), ("name", "not contains", "dog")]
    false = [("type", "in", ["audio"]), ("type", "not in", ["image"]), ("name", "is", "cat"), ("size", "<", "5")]
    conditions = [any_file(*one) for one in (*true, *false)]
    assert results(flow(), conditions, files=files) == [True] * len(true) + [False] * len(false)


def test_the_first_form_of_the_block(flow):
    conditions = [when("start.q", "is", "a"), when("start.q", "is", "b")]
    made = flow(inputs=["q"]).add("check", "if-else", logical_operator="or", conditions=conditions)
    made = made.end("check:true", q="start.q").imported()
    assert [made.outputs(q=q) for q in "bc"] == [{"q": "b"}, {}]
