from support.dify_flows import MODEL, Imported, assign, when, write_app

MEMORY = {"query_prompt_template": "Q: {{#sys.query#}}", "window": {"enabled": False}}


def echo(body):
    return "|".join(f"{message['role'][0]}:{message['content']}" for message in body["messages"])


def test_values_in_an_answer_and_in_a_prompt(chat, serve):
    serve(echo)
    references = "{{#given.words#}}/{{#given.o#}}/{{#given.z#}}/{{#given.b#}}/{{#given.none#}}/{{x}}{{{#given.n#}}"
    made = chat().values(words=["a", "é"], o={"t": True}, z=None, b=True, none=[], n=1).llm("ask", ("user", references))
    answer, prompt = made.answer("say", references + "#{{#ask.text#}}").outputs(query="")["answer"].split("#")
    assert answer == '- a\n- é/{\n  "t": true\n}//True//{{x}}{1'
    assert prompt == 'u:["a", "é"]/{"t": true}//True//{{x}}{1'


def test_answers_that_exclude_each_other_are_ends(chat):
    made = chat().choice("check", when("sys.query", "is", "a")).answer("a", "A", "check:true")
    made = made.answer("b", "B", "check:false").imported()
    assert (made.outputs(query="b"), made.report.helpers) == ({"answer": "B"}, [])


def test_one_model_keeps_the_history_itself(chat, serve):
    serve("Hi", echo)
    made = chat().llm("ask", ("system", "Be kind"), memory=MEMORY).answer("say", "{{#ask.text#}}").imported()
    answers = [made.outputs(query=query, conversation="c")["answer"] for query in ("one", "two")]
    assert (answers, made.report.helpers) == (["Hi", "s:Be kind|u:one|a:Hi|u:Q: two"], [])


def test_the_history_holds_the_whole_answer(chat, serve):
    serve("Hi", echo)
    made = chat().answer("first", "{{#sys.dialogue_count#}}. ").llm("ask", memory=MEMORY)
    made = made.answer("say", "{{#ask.text#}}").imported()
    answers = [made.outputs(query=query, conversation="c")["answer"] for query in ("one", "two")]
    assert answers == ["1. Hi", "2. u:one|a:1. Hi|u:Q: two"]


def test_every_assignment(chat):
    first = {"n": ("number", 10), "s": ("string", "old"), "l": ("array[string]", ["a"]), "log": ("array[string]", [])}
    variables = [{"name": name, "value_type": kind, "value": value} for name, (kind, value) in first.items()]
    sums = [assign("conversation.n", sign, by) for sign, by in (("+=", 2), ("*=", 3), ("-=", 6), ("/=", 4))]
    lists = [assign("conversation.l", "extend", of="given.more"), assign("conversation.l", "remove-first")]
    lists += [assign("conversation.l", "remove-last"), assign("conversation.log", "append", of="sys.query")]
    texts = [assign("conversation.s", "clear"), assign("conversation.s", "set", "{{new}}")]
    texts += [assign("conversation.s", "over-write", of="given.z")]
    made = chat(conversation_variables=variables).values(more=["b", "c"], z=None).assigner("set", *sums, *lists, *texts)
    made = made.answer("say", "{{#conversation.n#}} {{#conversation.s#}} {{#conversation.l#}} {{#conversation.log#}}")
    made = made.imported()
    assert made.outputs(query="x", conversation="c") == {"answer": "7.5 {{new}} - b - x"}
    assert made.outputs(query="y", conversation="c")["answer"].endswith("- x\n- y")


def test_apps_with_no_graph(tmp_path, serve):
    server = serve(echo)
    form = [{"text-input": {"variable": "tone", "label": "Tone", "required": True}}]
    config = {"model": MODEL, "pre_prompt": "Be {{tone}}, {{other}}", "user_input_form": form}
    made = Imported(write_app(tmp_path, "chat", model_config=config))
    assert (made.outputs(tone="dry", query="Hi"), made.differs) == ({"answer": "s:Be dry, {{other}}|u:Hi"}, "")
    made = Imported(write_app(tmp_path, "completion", model_config=config))
    assert made.outputs(tone="dry") == {"answer": "u:Be dry, {{other}}"}
    tools = [{"provider_type": "builtin", "tool_name": "current_time", "enabled": True}]
    made = Imported(
        write_app(tmp_path, "agent-chat", model_config=config | {"agent_mode": {"enabled": True, "tools": tools}})
    )
    made.outputs(tone="dry", query="When?")
    assert [tool["function"]["name"] for tool in server.requests[-1]["tools"]] == ["date_time"]
