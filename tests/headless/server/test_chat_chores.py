import json

import pytest
from openai import OpenAI

from stepwire.headless.server.chat_chores import chore_answer, conversation_in

CHAT = "### Chat History:\n<chat_history>\nUSER: Refund order 12\nASSISTANT: Done.\n</chat_history>"


def task(wanted):
    return f'### Task:\nSome instructions.\n### Output:\nJSON format: {{ "{wanted}": "an example" }}\n{CHAT}'


def user(text):
    return {"role": "user", "content": text}


@pytest.mark.parametrize(
    ("wanted", "answer"),
    [("title", "Refund order 12"), ("tags", []), ("follow_ups", []), ("queries", ["Refund order 12"]), ("text", "")],
)
def test_open_webuis_chores_get_the_json_that_it_reads(wanted, answer):
    system = {"role": "system", "content": "Be kind."}
    assert json.loads(chore_answer([system, user(task(wanted))], {})) == {wanted: answer}


def test_librechats_title():
    asked = "Provide a concise, 5-word-or-less title for the conversation, using title case conventions."
    assert chore_answer([user(f"{asked}\n\nConversation:\nUser: Refund order 12\nAI: Done.")], {}) == "Refund order 12"


def test_a_header_names_a_chore_whose_prompt_was_rewritten():
    assert chore_answer([user("Schlagworte, bitte.")], {"x-openwebui-task": "tags_generation"}) == '{"tags": []}'
    assert chore_answer([user("Whatever comes next.")], {"x-openwebui-task": "a_new_one"}) == ""


@pytest.mark.parametrize(
    "messages",
    [
        [user("Generate a concise title for my essay")],
        [user("### Task:\nRefund order 12")],
        [user(f"### Task:\nRespond using the context.\n<context>{task('title')}</context>\nRefund order 12")],
        [user(task("title")), {"role": "assistant", "content": "What of it?"}, user("Refund order 12")],
    ],
)
@pytest.mark.parametrize("header", ["", "{{TASK}}"])
def test_a_users_own_message_is_no_chore(messages, header):
    assert chore_answer(messages, {"x-openwebui-task": header}) is None


def test_a_placeholder_is_no_conversation():
    found = [conversation_in({"x-stepwire-conversation": one}) for one in ("chat-1", "", "{{CHAT_ID}}", "new")]
    assert found == ["chat-1", None, None, None]


def test_a_chore_starts_no_run(server):
    client = OpenAI(base_url=f"{server.url}/v1", api_key=server.token)
    before, asked = server.http.get("/runs").json(), {"model": "pay", "messages": [user(task("tags"))]}
    assert client.chat.completions.create(**asked).choices[0].message.content == '{"tags": []}'
    chunks = client.chat.completions.create(**asked, stream=True)
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == '{"tags": []}'
    assert server.http.get("/runs").json() == before
