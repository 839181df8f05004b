from support.debugging import Debugging
from support.graphs import branch, document, finish, required, value
from support.made_documents import picture
from support.model_fixtures import serve as serve
from support.scripted_server import Refuse


def show(d, step):
    d.studio.call(d.parts.hub.show_step, d.view, d.view.run.trace.by_id[step])
    return " ".join(d.text("step").split())


def test_a_condition_shows_how_each_case_fared(studio):
    graph = document("start-n-c c:three-done c:big-done", n=value(4), c=branch(three="n == 3", big="n > 3"))
    d = Debugging(studio, graph)
    d.do()
    assert "✗ three values n == 3 4 == 3, false ✓ big values n > 3 4 > 3, true" in show(d, "c#1")


def test_a_click_shows_the_step_of_a_node_that_was_selected_before_the_run(studio):
    d = Debugging(studio, document("start-n-done", n=value(4), done=finish("n")))
    studio.click("n")
    d.do()
    d.panel("step")
    studio.click("n")
    assert d.view.step.step == "n#1"


def test_a_skipped_join_offers_its_fix(studio):
    chains = "start-a-merge start-c c:yes-merge c:else-other merge-done"
    nodes = {"a": value(1), "c": branch(yes="false"), "merge": value(2), "other": finish(), "done": finish("merge")}
    d = Debugging(studio, document(chains, **nodes))
    d.do()
    assert "'merge' needs all branches, and 'c' left by 'else'" in show(d, "merge#1")
    d.follow("step", "Run it with any branch")
    assert d.do(lambda: d.follow("step", "Rerun")).trace.ended.outputs == {"merge": 2}


def test_markdown_and_tables_are_a_choice_that_lasts(studio):
    d = Debugging(studio, document("start-a-b-c-done", a=value("**one**"), b=value("**two**"), c=value([{"n": 7}])))
    d.do()
    assert "RESULT **one**" in show(d, "a#1")
    d.follow("step", "Show as Markdown")
    assert "RESULT two Show as text" in show(d, "b#1")
    show(d, "c#1")
    d.follow("step", "Show as a table")
    assert d.panel("step").sheet.document().find("7").currentTable().rows() == 2


def test_a_models_step_shows_its_files_and_what_was_left_out_and_leads_to_the_workbench(studio, serve):
    serve(Refuse(400, "Unsupported parameter: 'temperature' is not supported with this model."), "Fine")
    (path := studio.folder / "scan.png").write_bytes(picture())
    ask = {"type": "llm", "prompt": "Read it", "attach": "{{ scan }}", "temperature": 0.2}
    d = Debugging(studio, document("start-a-done", {"scan": required("file")}, a=ask))
    d.view.setup.inputs = {"scan": str(path)}
    run = d.do(then=lambda: studio.dialog() and studio.press("Run"))
    call = next(iter(run.trace.by_id["a#1"].calls.values()))
    call.answer = call.answer._replace(usage=call.answer.usage._replace(cached_tokens=32))
    text = show(d, "a#1")
    assert "Read it \ufffc scan.png" in text and "temperature was left out" in text
    assert "40 tokens in (32 cached), 10 out" in text
    studio.press("Open in Workbench")
    assert "orkbench" in type(studio.dialog()).__name__


def test_a_join_leads_to_the_steps_that_it_joined(studio):
    d = Debugging(studio, document("start-a-both start-b-both both-done", a=value(1), b=value(2), both=value(3)))
    d.do()
    assert "joined a 1 b 2" in show(d, "both#1").lower()


def test_it_opens_on_the_card_that_was_clicked_while_it_was_hidden(studio):
    d = Debugging(studio, document("start-n-done", n=value(4), done=finish("n")))
    d.do()
    studio.call(studio.window.show_dock, "inspector")
    studio.click("n")
    d.panel("step")
    assert d.view.step.step == "n#1"
