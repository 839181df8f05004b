import json
import re

from support.asking import asking, contents, steps
from support.scripted_server import OVERFLOW, use

LONG = "".join(f"line {number:04}\n" for number in range(1000))


def test_a_long_result_is_cut_for_the_model_and_can_be_read_to_its_end(bench, serve):
    def read_on(body):
        more = re.search(r"read_result with (.*)\]$", contents(body)[-1])
        return use("read_result", **json.loads(more[1])) if more else "Read"

    bench.tools["long"] = lambda: f"\x1b[31m\x00{LONG}"
    server = serve(use("long"), read_on)
    result = bench.run(asking(tools=["long"]))
    pages = [page.partition("\n[Cut at")[0] for page in contents(server.requests[-1], "tool")]
    assert "".join(pages) == LONG and [len(page) for page in pages] == [4000, 4000, 2000]
    assert [len(request["tools"]) for request in server.requests[:2]] == [1, 2]
    assert steps(result)["ask#1/long#1"].result == f"\x1b[31m\x00{LONG}"


def test_an_overflow_cuts_results_shorter(bench, serve):
    bench.tools["long"] = lambda: LONG
    server = serve(use("long"), lambda body: OVERFLOW if len(contents(body)[-1]) > 2000 else "Fits")
    assert bench.outputs(asking(tools=["long"])) == {"ask": "Fits"}
    assert len(server.requests) == 3
