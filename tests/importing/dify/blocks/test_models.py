import json

from support.dify_flows import MODEL, named

TOOLS = [{"type": "builtin", "tool_name": "eval_expression"}, {"type": "builtin", "tool_name": "fax", "enabled": False}]


def agent(made, strategy="function_calling", **parameters):
    given = {"model": MODEL, "instruction": "Help", "query": "{{#start.q#}}"} | parameters
    given = {name: {"type": "constant", "value": value} for name, value in given.items()}
    return made.add("agent", "agent", agent_strategy_name=strategy, agent_parameters=given).end(text="agent.text")


def test_messages_settings_and_structured_output(flow, serve):
    server = serve('{"tags": ["a"]}')
    schema = {"type": "object", "properties": {"tags": {"type": "array"}, "note": {"type": "string"}}}
    turns = [("system", "Tag"), ("user", "Like this"), ("assistant", "So")]
    jinja = {"role": "user", "edition_type": "jinja2", "jinja2_text": "{{ x | upper }}"}
    made = flow(inputs=["q"]).llm(
        "ask",
        model=MODEL | {"completion_params": {"temperature": 0.2, "max_tokens": 5}},
        prompt_template=[*({"role": role, "text": text} for role, text in turns), jinja],
        prompt_config={"jinja2_variables": named(x="start.q")},
        structured_output_enabled=True,
        structured_output={"schema": schema},
    )
    made = made.end(tags="ask.structured_output.tags", note="ask.structured_output.note", text="ask.text").imported()
    assert made.outputs(q="x") == {"tags": ["a"], "note": None, "text": '{"tags": ["a"]}'}
    (sent,) = server.requests
    assert [(one["role"], one["content"]) for one in sent["messages"]][1:] == [*turns[1:], ("user", "X")]
    assert sent["temperature"] == 0.2 and "length of replies" in made.differs


def test_a_classifier_takes_its_first_class_for_any_other(flow, serve):
    serve(*(json.dumps({"reason": "", "category": category}) for category in ("Late parcels", "else", "Cats")))
    classes = [{"id": "1", "name": "Refunds"}, {"id": "2", "name": "Late parcels"}]
    made = flow(inputs=["q"]).add(
        "sort", "question-classifier", classes=classes, query_variable_selector=["start", "q"]
    )
    made.text("a", "first", "sort:1").text("b", "second", "sort:2")
    made = made.end("a b", name="sort.class_name", a="a.output").imported()
    assert made.outputs(q="?") == {"name": "Late parcels", "a": None}
    assert [made.outputs(q="?") for _ in range(2)] == [{"name": "Refunds", "a": "first"}] * 2


def test_an_extractor_says_whether_it_succeeded(flow, serve):
    serve('{"city": "Oslo", "days": [1]}', '{"city": "Oslo"}', "no", "no", "no", 400)
    parameters = [{"name": "city", "type": "string", "required": True}, {"name": "days", "type": "array[number]"}]
    made = flow(inputs=["q"]).add("find", "parameter-extractor", parameters=parameters, query=["start", "q"])
    made = made.end(city="find.city", days="find.days", ok="find.__is_success").imported()
    assert [list(made.outputs(q="?").values()) for _ in range(3)] == [["Oslo", [1], 1], ["Oslo", [], 0], ["", [], 0]]
    assert made.run(q="?").status == "failed"


def test_vision_attaches_the_uploads(chat):
    made = chat().llm("look", ("user", "What is it?"), vision={"enabled": True}).imported()
    assert made.nodes["look"]["attach"] == ["{{ files }}"] and made.graph["state"]["files"]["items"] == "file"


def test_an_agent_gets_equivalent_tools(flow, serve):
    server = serve("Done")
    assert agent(flow(inputs=["q"]), tools=TOOLS).outputs(q="Sum") == {"text": "Done"}
    assert [tool["function"]["name"] for tool in server.requests[0]["tools"]] == ["calculator"]


def test_an_agent_whose_tool_or_strategy_is_unknown_cannot_start(flow):
    assert agent(flow(inputs=["q"]), tools=[{"tool_name": "fax"}]).imported().needs == [("agent_fax", "replacement")]
    assert agent(flow(inputs=["q"]), "negotiate").imported().needs == [("agent", "replacement")]


def test_an_agent_keeps_its_mcp_servers(flow, keyring):
    servers = {"Shop": {"url": "https://shop.example/sse", "headers": {"Authorization": "Bearer abc123def456"}}}
    made = agent(flow(inputs=["q"]), "mcp_sse_ReAct", mcp_servers_config=json.dumps(servers)).imported()
    assert (made.nodes["agent"]["tools"], made.needs) == (["shop.*"], [])
    assert made.graph["tools"]["shop"]["mcp"]["headers"] == {"Authorization": "Bearer {{ secrets.SHOP_TOKEN }}"}
