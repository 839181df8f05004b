import pytest

from stepwire.errors import GraphError
from support.asking import contents, steps
from support.graphs import document, finish, required

MEANINGS = [
    {"port": "refund", "means": "I want my money back for a purchase"},
    {"port": "address", "means": ["Change the delivery address", "I have moved house"]},
]


def sort(bench, text, **settings):
    ports = [*(case["port"] for case in settings["cases"]), "else"]
    wires = "start-pick " + " ".join(f"pick:{port}-done" for port in ports)
    graph = document(wires, {"text": required("string")}, pick={"type": "condition", **settings}, done=finish("pick"))
    result = bench.run(graph, {"text": text})
    return result.outputs["pick"], steps(result)["pick#1"].notes


def test_by_rule_the_first_true_case_wins(bench):
    cases = [{"port": "long", "when": "text | length > 3"}, {"port": "some", "when": "text"}]
    assert sort(bench, "four", cases=cases) == ("long", {"why": "text | length > 3 is true"})
    assert sort(bench, "", cases=cases) == ("else", {"why": "no case is true"})


@pytest.mark.parametrize(
    ("text", "port"),
    [
        ("The kettle is broken, please reimburse me", "refund"),
        ("Send my parcel to 5 Elm Street instead", "address"),
        ("Who won the 1998 World Cup?", "else"),
    ],
)
def test_by_meaning_the_nearest_case_wins_if_it_is_near_enough(bench, text, port):
    taken, notes = sort(bench, text, by="meaning", about="{{ text }}", cases=MEANINGS)
    assert taken == port and set(notes["scores"]) == {"refund", "address"}
    assert f"{max(notes['scores'].values()):.2f}" in notes["why"]


@pytest.mark.parametrize(
    ("text", "port"),
    [("水壶坏了，想申请退款", "refund"), ("我搬家了", "address"), ("你好啊朋友", "else"), ("🙂", "else")],
)
def test_cases_in_a_script_that_the_default_model_cannot_read_go_by_words(bench, text, port):
    cases = [{"port": "refund", "means": "退款 退货"}, {"port": "address", "means": ["修改地址", "搬家"]}]
    assert sort(bench, text, by="meaning", about="{{ text }}", cases=cases)[0] == port


def test_by_meaning_can_use_a_providers_embeddings(bench, serve, configure):
    server = serve([[2, 0], [0, 1], [0, 3], [4, 3]], default=False)
    configure(embedding_model="far", profiles={"far": {"model": "openai/vectors", "api_base": server.url}})
    taken, notes = sort(bench, "x", by="meaning", about="{{ text }}", cases=MEANINGS)
    assert (taken, notes["scores"]) == ("address", {"address": 0.8, "refund": 0})


def test_by_model_only_a_real_port_is_accepted(bench, serve):
    server = serve('{"reason": "?", "category": "other"}', '{"reason": "They moved.", "category": "address"}')
    assert sort(bench, "New flat", by="model", about="{{ text }}", cases=MEANINGS) == (
        "address",
        {"why": "They moved."},
    )
    assert contents(server.requests[0])[-1] == "New flat"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"cases": MEANINGS}, "needs 'when', or set 'by'"),
        ({"by": "meaning", "cases": MEANINGS}, "needs 'about'"),
        ({"by": "model", "about": "x", "cases": [{"port": "a", "when": "true"}]}, "needs 'means'"),
    ],
)
def test_an_incomplete_condition_does_not_start(bench, settings, said):
    with pytest.raises(GraphError, match=said):
        sort(bench, "", **settings)


@pytest.mark.parametrize("reply", ["address", "**Address**.", '{"choice": "address"}'])
def test_by_model_a_bare_name_is_understood(bench, serve, reply):
    server = serve(reply)
    assert sort(bench, "New flat", by="model", about="{{ text }}", cases=MEANINGS)[0] == "address"
    assert len(server.requests) == 1


def chat_of(*texts):
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]


MONEY = chat_of("I want my money back for two kettles", "I have refunded the first.")
MOVED = chat_of("I have moved house", "Which order should go to the new address?")


def sort_in(bench, chat, text, **settings):
    pick = {"type": "condition", "by": "meaning", "about": "{{ text }}", "history": "chat", "cases": MEANINGS}
    state = {"text": required("string"), "chat": required("array")}
    wires = "start-pick pick:refund-done pick:address-done pick:else-done"
    result = bench.run(document(wires, state, pick=pick | settings, done=finish("pick")), {"text": text, "chat": chat})
    return result.outputs["pick"], steps(result)["pick#1"].notes["why"]


@pytest.mark.parametrize(
    ("chat", "text", "port"),
    [
        (MONEY, "and the second one?", "refund"),
        (MOVED, "and the second one?", "address"),
        (MOVED + MONEY, "and the second one?", "refund"),
        (MONEY + chat_of("Why?", "It is our policy.", "Okay", "Good."), "and the second one?", "refund"),
        (MONEY + chat_of("Who won the World Cup in 1998?", "France."), "and the second one?", "else"),
        (MONEY, "Send my parcel to a different address", "address"),
        (MONEY, "Who won the 1998 World Cup?", "else"),
        ([], "and the second one?", "else"),
    ],
)
def test_by_meaning_a_follow_up_is_sorted_by_what_it_follows(bench, chat, text, port):
    assert sort_in(bench, chat, text)[0] == port


def test_the_step_says_what_was_followed_and_the_window_bounds_it(bench):
    assert 'follows on from "I have moved house"' in sort_in(bench, MOVED, "The second")[1]
    assert sort_in(bench, MOVED, "The second", window=0)[0] == "else"


@pytest.mark.parametrize("about", ["{{ text }}", None])
def test_by_model_the_request_holds_the_chat_without_its_tool_calls_and_the_message_once(bench, serve, about):
    server = serve("refund")
    call = {"role": "assistant", "content": "", "tool_calls": [{"id": "1", "function": {"name": "pay"}}]}
    chat = [MONEY[0], call, {"role": "tool", "content": "receipt"}, MONEY[1], *chat_of("and the second?")]
    assert sort_in(bench, chat, "and the second?", by="model", about=about)[0] == "refund"
    sent = contents(server.requests[0])[-1]
    assert "two kettles" in sent and "refunded the first" in sent and "receipt" not in sent
    assert sent.count("and the second?") == 1 and sent.endswith("and the second?")


def test_a_history_that_does_not_exist_is_refused(bench):
    with pytest.raises(GraphError, match="Did you mean 'chat'"):
        sort_in(bench, [], "hi", history="chats")
