from html.parser import HTMLParser

from stepwire.evaluation import report
from support.evaluations import COLOURS, echo, evaluated, one_node
from support.graphs import value

MARKUP = '<img src="x"></style><script>1</script>{{ 7 * 7 }}'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.text += text


def test_text_stays_text_and_nothing_is_loaded(project):
    cases = [{"name": MARKUP, "text": MARKUP + str(number), "expected": MARKUP, MARKUP: 1} for number in range(2)]
    summary = evaluated(project, echo(), cases, variants={MARKUP: {}, "b": {}}, scores={MARKUP: {"match": "expected"}})
    page = Page(report.html_report(summary))
    assert MARKUP in page.text and "commonest mistakes" in page.text
    assert not [tag for tag, given in page.tags if tag in ("img", "script", "link") or given.keys() & {"src", "href"}]


def test_failures_come_first_where_not_all_cases_fit(project, monkeypatch):
    monkeypatch.setattr(report, "MOST_CELLS", 1)
    page = Page(report.html_report(evaluated(project, echo(), COLOURS)))
    assert "pink" in page.text and "66.7%" in page.text and "The first 1 are shown" in page.text


def test_a_column_that_fills_an_input_of_another_name_is_shown_once(project):
    project.write("cases.csv", "Message,expected\nA long question,red\n")
    summary = evaluated(project, one_node(value("red")), "cases.csv", columns={"text": "Message"})
    assert report.html_report(summary).count("A long question") == 1
