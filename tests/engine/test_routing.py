from support.bench import boom
from support.graphs import document


def test_a_spent_error_wire_fails_with_the_loop_limit_and_the_last_cause(bench):
    error = bench.error(document("start-a-done a:error-a(1)", a=boom("no stock")))
    assert (error["kind"], bench.calls) == ("loop_limit", ["no stock"] * 2)
    assert "no stock" in error["message"]
