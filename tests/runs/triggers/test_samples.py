import shlex

from stepwire.graph.model import StateKey
from stepwire.graph.triggers import Trigger
from stepwire.runs.triggers.inputs import given_by
from stepwire.runs.triggers.samples import sample_command, sample_of

KEYS = {"text": StateKey(type="string", input=True), "count": StateKey(type="integer", input=True)}
TRIGGER = Trigger.model_validate(
    {
        "webhook": {"secret": "KEY"},
        "when": "headers['x-github-event'] == 'issues' and body.action == \"opened\"",
        "inputs": {"text": "{{ body.issue.title.strip() }} by {{ body['it s'] }}", "count": "{{ body.issue.number }}"},
    }
)


def test_a_sample_passes_the_condition_and_fits_the_inputs():
    event = {name: sample_of(name, TRIGGER, KEYS) for name in ("body", "headers")}
    assert given_by(TRIGGER, KEYS, event).inputs == {"text": "some title by some it s", "count": 1}


def test_a_sample_command_names_the_secret_and_keeps_its_words_whole():
    words = shlex.split(sample_command("http://host/hooks/my graph/a", TRIGGER, KEYS))
    assert words[1:6:2] == [
        "http://host/hooks/my graph/a",
        "X-Webhook-Secret: $STEPWIRE_SECRET_KEY",
        "x-github-event: issues",
    ]
