import json
import re

import pytest

import stepwire


def test_tools_with_an_equivalent(flow):
    made = (
        flow()
        .tool("now", "current_time", {"format": "%d.%m.%Y at %H"})
        .tool("sum", "eval_expression", expression="6*7")
    )
    outputs = made.end(now="now.text", sum="sum.text").outputs()
    assert re.fullmatch(r"\d\d\.\d\d\.\d{4} at \d\d", outputs["now"]) and outputs["sum"] == "42"


def test_a_search_gives_what_later_blocks_read(flow):
    made = flow().tool("find", "ddgo_search", {"max_results": 2}, query="cats").end(text="find.text", json="find.json")
    made = made.imported()
    assert (made.needs, made.nodes["find"]["args"]) == ([("find", "key")], {"query": "cats", "limit": 2})
    hit = {"title": "Cats", "url": "https://cats.example", "text": "Purr"}
    outputs = stepwire.run(made.report.graph, mocks={"find": [hit]}).outputs
    assert outputs["text"] == "title: Cats\nurl: https://cats.example\ntext: Purr"
    assert outputs["json"][0]["href"] == hit["url"]


def test_a_tool_of_an_mcp_server_lacks_only_the_address(flow):
    made = flow().tool("ask", "lookup", kind="mcp", term="x").imported()
    assert (made.needs, made.nodes["ask"]["tool"]) == ([("ask", "server")], "vendor.lookup")


def test_python_that_needs_a_package_says_so(flow):
    assert flow().code("py", "import no_such_package", {}).imported().needs == [("py", "package")]


def test_documents_are_listed_and_read(flow, tmp_path):
    for name in ("b.txt", "a.txt", "c.csv"):
        (tmp_path / name).write_text(name)
    filtering = {"enabled": True, "conditions": [{"key": "extension", "comparison_operator": "is", "value": ".txt"}]}
    ordering = {"enabled": True, "key": "name", "value": "asc"}
    made = flow().add("pick", "list-operator", variable=["sys", "files"], filter_by=filtering, order_by=ordering)
    made.add("read", "document-extractor", variable_selector=["pick", "result"])
    made = made.end(texts="read.text", last="pick.last_record.name")
    files = [tmp_path / name for name in ("b.txt", "a.txt", "c.csv")]
    assert made.outputs(files=files) == {"texts": ["a.txt", "b.txt"], "last": "b.txt"}


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"order_by": {"enabled": True, "value": "desc"}, "limit": {"enabled": True, "size": 2}}, [7, 5]),
        ({"filter_by": {"enabled": True, "conditions": [{"comparison_operator": ">", "value": "{{#given.n#}}"}]}}, [7]),
        ({"extract_by": {"enabled": True, "serial": "2"}}, [1]),
    ],
)
def test_the_list_operator(flow, settings, expected):
    made = flow().values(numbers=[5, 1, 7], n=5).add("pick", "list-operator", variable=["given", "numbers"], **settings)
    assert made.end(all="pick.result", first="pick.first_record").outputs() == {"all": expected, "first": expected[0]}


def test_knowledge_is_a_folder_to_fill(flow, serve):
    serve(lambda body: body["messages"][0]["content"])
    made = flow(inputs=["q"]).add(
        "find", "knowledge-retrieval", dataset_ids=["d"], query_variable_selector=["start", "q"]
    )
    made.llm("ask", ("user", "[{{#context#}}]"), context={"enabled": True, "variable_selector": ["find", "result"]})
    made = made.end(text="ask.text").imported()
    assert (made.needs, made.report.helpers) == ([("find", "documents")], [])
    (made.report.graph.parent / "flow_files/documents/knowledge_1/tea.md").write_text("Brew tea for three minutes.")
    made.nodes["find"]["args"]["by"] = "words"
    made.report.graph.write_text(json.dumps(made.graph))
    assert made.outputs(q="tea") == {"text": "[Brew tea for three minutes.]"}


def test_a_person_fills_a_form_and_chooses(flow):
    actions = [{"id": "ok", "title": "Send"}, {"id": "no", "title": "Drop"}]
    fields = [
        {
            "type": "paragraph",
            "output_variable_name": "note",
            "default": {"type": "variable", "selector": ["start", "q"]},
        }
    ]
    made = flow(inputs=["q"]).add(
        "ask", "human-input", form_content="Fine? {{#$output.note#}}", inputs=fields, user_actions=actions
    )
    made = made.end("ask:ok", note="ask.note", action="ask.__action_id").imported()
    waiting = made.run(q="draft")
    (question,) = waiting.waiting
    assert (question["choices"], question["value"]) == (["Send", "Drop"], {"note": "draft"})
    done = stepwire.resume(waiting.run, {question["step"]: {"note": "final", "choice": "Send"}})
    assert done.outputs == {"note": "final", "action": "ok"}


def test_triggers(flow):
    times = {"time": "2:30 PM", "weekdays": ["mon", "fri"]}
    made = flow().text("by_hand", "hand")
    made.add("weekly", "trigger-schedule", "", frequency="weekly", visual_config=times, timezone="Europe/Oslo")
    made.add("order", "trigger-webhook", "", body=[{"name": "note", "type": "string"}])
    made = made.end("by_hand weekly order", hand="by_hand.output", note="order.note").imported()
    weekly, order = made.graph["triggers"].values()
    assert weekly == {"cron": "30 14 * * mon,fri", "timezone": "Europe/Oslo", "inputs": {"trigger": "weekly"}}
    assert order["inputs"] == {"note": "{{ body.note | default(none) }}", "trigger": "order"}
    assert [needs for _, needs in made.needs] == ["key"]
    assert made.outputs() == {"hand": "hand", "note": None}
    assert made.outputs(trigger="order", note="n") == {"hand": None, "note": "n"}
