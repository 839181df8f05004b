from stepwire.graph.editing.node_kinds import summary_of
from support.graphs import call


def test_a_card_hides_a_typed_key():
    node = {"id": "t"} | call("http_get", {"url": "https://me:hunter2secret@shop.test/?api_key=k7Qp2xVb9Lm4Zt8Rw3Yd"})
    assert summary_of(node) == "http_get(https://me:•••@shop.test/?api_key=•••)"
