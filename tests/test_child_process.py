from stepwire.child_process import start_module


def test_a_file_in_the_current_folder_cannot_stand_in_for_a_library(tmp_path, monkeypatch):
    (tmp_path / "json.py").write_text("raise SystemExit('the wrong json')")
    monkeypatch.chdir(tmp_path)
    with start_module("json.tool", "--compact") as child:
        printed, _ = child.communicate(b'{"a": 1}')
    assert (child.returncode, printed.strip()) == (0, b'{"a":1}')
