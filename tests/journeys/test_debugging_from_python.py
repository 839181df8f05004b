import json
import re
from pathlib import Path

from support.graphs import NUMBER, document
from support.mirrors import BUSY


def test_the_manual_s_example(tmp_path, capsys, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "debugger.md").read_text(encoding="utf-8")
    graph = document(
        "start-add-more more:yes-add more:else-done",
        {"n": NUMBER},
        **{n["id"]: n for n in BUSY["nodes"] if n["id"] in ("add", "more")},
    )
    (tmp_path / "count.json").write_text(json.dumps(graph))
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert capsys.readouterr().out == "add#3 2\nfinished\n"
