from support.manual import DOCS, ROOT, blocks


def test_the_manual_s_example(capsys, monkeypatch):
    (example,) = blocks(DOCS / "debugger.md")
    monkeypatch.chdir(ROOT)
    exec(example.body, {})
    assert capsys.readouterr().out == "large#1 80\nfinished\n"
