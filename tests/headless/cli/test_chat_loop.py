from support.graphs import LIST, document, finish, required, value
from support.project import roaming


def test_chat_keeps_one_conversation(project):
    state = {"text": required("string"), "said": LIST | {"scope": "conversation"}}
    graph = project.graph(document("start-a-done", state, a=value("{{ text }}", output="said"), done=finish("said")))
    assert project.lines("chat", graph, stdin="one\n\n二\n/quit\nthree\n") == [["one"], ["one", "二"]]


def test_a_tools_child_does_not_swallow_a_piped_chat(project):
    assert project.lines("chat", roaming(project), stdin="1\n2\n") == [1, 2]
