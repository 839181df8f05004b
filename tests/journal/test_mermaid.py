import json

from stepwire.journal.mermaid import path_mermaid
from support.graphs import LIST, branch, document, required, value


def loop(rounds):
    return document(
        "start-add-more more:again-add(5000) more:else-done",
        {"log": LIST, "text": required("string")},
        add=value("{{ log | length }} {{ text[:50] }}", output="log"),
        more=branch(again=f"log | length < {rounds}"),
    )


def test_mermaid_draws_the_path_with_counts_and_plain_labels(bench):
    graph = json.loads(json.dumps(loop(3)).replace("again", '\\"><b>'))
    drawn = path_mermaid(bench.trace(bench.run(graph, {"text": ""})))
    assert 'n1["add ×3"]' in drawn and 'n2 -->|"#34;#62;#60;b#62; ×2"| n1' in drawn
