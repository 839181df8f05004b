from support.graphs import call, document, finish, include, required, value

TOPIC = {"topic": required("string")}


def test_the_graph_panel_sets_up_state_access_secrets_chat_and_limits(studio, inspector):
    doc = inspector.open(document("start-a-done", TOPIC, a=value("{{ topic }}"), done=finish("a")))
    inspector.fill("Input name", "subject", enter=True)
    for section in ("State", "Access", "Secrets", "Chat", "Limits"):
        studio.press(section)
    studio.press("Add key")
    inspector.fill("Key name", "a", enter=True)
    studio.press("Key 1 settings")
    inspector.choose("Merge", "Append")
    studio.press("Conversation")
    inspector.fill("Expires after", "60")
    studio.press("Add host")
    studio.type("example.com")
    studio.press("Add secret")
    inspector.fill("Message from", "subject")
    inspector.fill("Tokens", "500")
    assert {key: doc.data[key] for key in ("state", "access", "secrets", "chat", "limits")} == {
        "state": {
            "subject": TOPIC["topic"],
            "a": {"merge": "append", "type": "array", "scope": "conversation", "ttl": 60},
        },
        "access": {"hosts": ["example.com"]},
        "secrets": ["API_KEY"],
        "chat": {"input": "subject"},
        "limits": {"tokens": 500},
    }
    assert inspector.node("a")["value"] == "{{ subject }}" and inspector.problems() == []
    inspector.fill("Tokens", "")
    assert "limits" not in doc.data


def test_renaming_a_source_or_a_secret_takes_what_names_it_along(studio, inspector):
    top = {"tools": {"shop": {"python": "shop.py"}}, "secrets": ["KEY", "KEY2"]}
    inner = document("start-m-done", m={"type": "llm", "prompt": "shop.find", "tools": ["shop.*", "shops.x"]})
    tool = call("shop.find", {"a": "{{ secrets.KEY }} {{ secrets.KEY2 }}"})
    doc = inspector.open(document("start-t-sub-done", None, top, t=tool, sub=include(inner)))
    studio.press("Tools")
    studio.press("Secrets")
    inspector.fill("Source name", "store", enter=True)
    inspector.fill("Secret name", "TOKEN", enter=True)
    assert inspector.node("t") == {"id": "t"} | call("store.find", {"a": "{{ secrets.TOKEN }} {{ secrets.KEY2 }}"})
    assert doc.node_at("sub/m") == {"id": "m", "type": "llm", "prompt": "shop.find", "tools": ["store.*", "shops.x"]}
    assert doc.undo_stack.count() == 2
