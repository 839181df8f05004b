import json

from stepwire.journal.mermaid import path_mermaid
from support.shared_graphs import loop


def test_mermaid_draws_the_path_with_counts_and_plain_labels(bench):
    graph = json.loads(json.dumps(loop(3)).replace("again", '\\"><b>'))
    drawn = path_mermaid(bench.trace(bench.run(graph, {"text": ""})))
    assert 'n1["add ×3"]' in drawn and 'n2 -->|"#34;#62;#60;b#62; ×2"| n1' in drawn
