from stepwire.values.chat_questions import NOT_PASSED_ON, WITH_AN_OPERATOR
from support.graphs import LIST, document, finish, question, reply, required, value
from support.project import roaming


def test_chat_keeps_one_conversation(project):
    state = {"text": required("string"), "said": LIST | {"scope": "conversation"}}
    graph = project.graph(document("start-a-done", state, a=value("{{ text }}", output="said"), done=finish("said")))
    assert project.lines("chat", graph, stdin="one\n\n二\n/quit\nthree\n") == [["one"], ["one", "二"]]


def test_a_tools_child_does_not_swallow_a_piped_chat(project):
    assert project.lines("chat", roaming(project), stdin="1\n2\n") == [1, 2]


def test_the_next_line_answers_a_question_for_the_chat_also_in_a_later_session(project):
    ask = question("How many?", (), audience="chat", schema={"type": "integer"})
    done = finish(reply="ask ~ ' ' ~ message")
    graph = project.graph(
        document("start-hi-ask-done", {"message": required("string")}, hi=reply("Hi."), ask=ask, done=done)
    )
    first = project.command("chat", graph, "--conversation", "c", stdin="hats\nfew\n3\ncaps\n", code=3).stdout
    misfit = 'That does not fit. It should be a whole number, not "few".'
    assert first.splitlines() == ["Hi.", "How many?", misfit, "How many?", "3 hats", "Hi.", "How many?"]
    assert project.command("chat", graph, "--conversation", "c", stdin="4\n").stdout == "How many?\n4 caps\n"


def test_a_piped_line_never_answers_an_operators_question(project):
    graph = project.graph(document("start-ok:yes-done", {"message": required("string")}, ok=question("Pay?")))
    done = project.command("chat", graph, stdin="refund\nyes\n", code=3)
    assert done.stdout.splitlines() == [WITH_AN_OPERATOR, NOT_PASSED_ON] and "--answer 'ok#1=ANSWER'" in done.stderr
