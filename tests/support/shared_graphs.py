"""Whole graphs that the tests of several modules use."""

from support.graphs import LIST, branch, call, document, finish, include, required, value

SOUND = document(
    "start-a-c:yes-a(3) c:else-sub-t-done",
    {"log": LIST},
    a=value("{{ log | length }}", output="log", notes=["one", "two"]),
    c=branch(yes="log | length < 2"),
    sub=include(document("start-done")),
    t=call("calculator", {"expression": "1"}),
    done=finish("log"),
)


def loop(rounds):
    return document(
        "start-add-more more:again-add(5000) more:else-done",
        {"log": LIST, "text": required("string")},
        add=value("{{ log | length }} {{ text[:50] }}", output="log"),
        more=branch(again=f"log | length < {rounds}"),
    )
