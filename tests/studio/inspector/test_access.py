from support.graphs import call, document


def test_any_public_host_is_offered_and_can_be_turned_off_beside_the_named_ones(studio, inspector):
    graph = document("start-t-done", t=call("http_get", {"url": "https://shop.test/a"}))
    doc = inspector.open(graph | {"access": {"hosts": ["localhost:8000"]}}, "t")
    studio.press("Allow any public host")
    assert doc.data["access"]["hosts"] == ["localhost:8000", "*"] and inspector.problems() == []
    inspector.select()
    studio.press("Access")
    assert inspector.widget("Any public host").isChecked()
    studio.press("Any public host")
    assert doc.data["access"]["hosts"] == ["localhost:8000"]
