import asyncio

import pytest

from stepwire.journal.speech import Speech
from stepwire.journal.store import default_journal
from support.asking import llm
from support.bench import boom, say
from support.graphs import branch, document, finish, include, question, reply, required, value
from support.scripted_server import Refuse, Say

LOOKING = Say("Let me look.", [("count", {})])


def end(text):
    return {"type": "end", "outputs": {"said": text}}


class Heard:
    """A run's speech as it stood after each event, and as the journal gives it afterwards."""

    def __init__(self, bench, graph, inputs=None):
        async def listen():
            run = await bench.start(graph, inputs)
            self.live = Speech(run.program)
            run.listen(self.live.hear)
            run.listen(lambda _: self.texts.append(self.live.text(asides=True)))
            return await run.execute()

        self.texts = []
        self.result = asyncio.run(listen())
        self.texts = [text for text in dict.fromkeys(self.texts) if text]

    @property
    def stored(self):
        stored = default_journal().open(self.result.run)
        return Speech(stored.program, stored.events)

    def messages(self):
        assert [one for one in self.live.said if one.text] == self.stored.said
        assert all(one.done for one in self.live.said)
        return [one.text for one in self.stored.said]

    def only_grew(self):
        return all(later.startswith(earlier) for earlier, later in zip(self.texts, self.texts[1:], strict=False))


@pytest.mark.parametrize(
    ("done", "last"),
    [
        (end("All done."), ["All done."]),
        (end("{{ two }}"), []),
        (end("{{ one }}{{ two }}"), []),
        (end("{{ one }}\n{{ two }}\nBye."), ["Bye."]),
        (finish(), []),
        (finish("one", "two"), []),
    ],
)
def test_the_output_is_said_last_unless_it_was_said_already(bench, done, last):
    graph = document(
        "start-one-work-two-done", one=reply("One moment."), work=say("x"), two=reply("{{ [1] }}"), done=done
    )
    heard = Heard(bench, graph)
    assert heard.messages() == ["One moment.", "[1]", *last]
    assert heard.texts[0] == "One moment."


def test_what_was_said_stays_said_when_the_run_fails_or_waits(bench):
    for after in (boom(), question("Sure?", ())):
        inner = document("start-say-after-done", say=reply("Hold on."), after=after)
        assert Heard(bench, document("start-sub-done", sub=include(inner))).messages() == ["Hold on."]


def test_an_answer_streams_inside_the_text_around_it(bench, serve):
    serve(Say("  It is a fine day.\n", pause=0.01))
    state = {"name": required("string")}
    nodes = {"ask": llm(), "signed": value("{{ ask }} Yours, Sam"), "done": end("{{ name }}: {{ signed }}")}
    heard = Heard(bench, document("start-ask-signed-done", state, **nodes), {"name": "Kim"})
    assert heard.messages() == ["Kim: It is a fine day. Yours, Sam"]
    assert heard.only_grew() and heard.texts[0].startswith("Kim: It") and len(heard.texts) > 2


def test_an_agent_speaks_as_it_works(bench, serve):
    serve(LOOKING, Say("There is just one of them.", pause=0.01))
    heard = Heard(bench, document("start-ask-done", ask=llm(tools=["count"]), done=end("Desk: {{ ask }}")))
    assert heard.messages() == ["Desk: Let me look.", "There is just one of them."]
    assert heard.only_grew() and len(heard.texts) > 3
    assert heard.stored.text() == heard.result.outputs["said"]


def test_an_agent_that_is_reviewed_says_nothing_itself(bench, serve):
    serve(LOOKING, "You fool.")
    nodes = {
        "ask": llm(tools=["count"]),
        "rude": branch(yes="'fool' in ask"),
        "no": end("Pardon."),
        "done": end("{{ ask }}"),
    }
    heard = Heard(bench, document("start-ask-rude rude:yes-no rude:else-done", **nodes))
    assert heard.texts == heard.messages() == ["Pardon."]


def test_each_round_of_a_loop_is_a_message(bench, serve):
    serve("First try.", "Second try.")
    nodes = {"ask": llm(), "say": reply("{{ ask }}"), "again": branch(yes="'First' in ask"), "done": end("{{ ask }}")}
    heard = Heard(bench, document("start-ask-say-again again:yes-ask again:else-done", **nodes))
    assert heard.messages() == ["First try.", "Second try."]


def test_the_words_of_a_model_that_failed_are_taken_back(bench, serve):
    serve(Say("Half an", ending="cut", pause=0.01), Refuse(400))
    graph = document("start-ask-done ask:error-sorry", ask=llm(), done=end("{{ ask }}"), sorry=end("Sorry."))
    heard = Heard(bench, graph)
    assert heard.texts[0].startswith("Half") and heard.messages() == ["Sorry."]
