from support.graphs import call, document


def test_a_search_shows_its_folder_and_changes_it_in_place(studio, inspector, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    graph = document("start-find-sum", find=call("search_files", {"query": "tea"}), sum=call("calculator"))
    doc = inspector.open(graph, "find")
    assert "No folder yet" in inspector.text()
    studio.press("Choose the tool's folder")
    studio.choose(notes)
    studio.wait(lambda: "notes" in inspector.text())
    assert doc.data["access"] == {"folder": "notes"}
    inspector.select("sum")
    assert "notes" not in inspector.text()


def test_attaching_a_new_file_input_is_one_undo_step(studio, inspector):
    doc = inspector.open(document("start-ask-done", ask={"type": "llm", "prompt": "What is this?"}), "ask")
    before = doc.data
    studio.press("Attach a file input")
    inspector.menu("A new input")
    assert (inspector.node("ask")["attach"], doc.data["state"]) == (
        "{{ file }}",
        {"file": {"type": "file", "input": True}},
    )
    assert inspector.problems() == []
    studio.trigger("edit.undo")
    assert doc.data == before
