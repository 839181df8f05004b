from PySide6.QtWidgets import QLabel

from stepwire.engine.calls import Usage
from stepwire.statistics.alerts import rules_path, saved_rules
from stepwire_studio import theme
from stepwire_studio.statistics.view import StatisticsView
from support.graphs import document
from support.past_runs import past_run


def opened(studio):
    studio.open(document("start-done"))
    studio.trigger("view.statistics")
    return studio.window.findChild(StatisticsView)


def rows(card):
    items = map(card.table.topLevelItem, range(card.table.topLevelItemCount()))
    return [[item.text(column) for column in range(item.columnCount())] for item in items]


def test_it_says_what_to_do_and_then_follows_new_runs(studio):
    view = opened(studio)
    studio.wait(lambda: "No runs in this period" in [label.text() for label in view.empty.findChildren(QLabel)])
    past_run(usage=Usage(30, 12, None, cached_tokens=20))
    studio.wait(view.board.isVisible)
    board = view.board
    assert [card.figure.text() for card in (board.runs, board.tokens, board.cost)] == ["1", "42", "unknown"]
    assert "20 cached" in board.tokens.detail.toolTip()
    assert [sum(filter(None, series.values)) for series in board.tokens.chart.plot.series] == [10, 20, 12]


def test_a_graph_a_period_and_a_row_can_be_chosen(studio):
    past_run(tool="<b>find</b>", rounds=4, error="timeout")
    past_run(tool="mail.send", ago=2 * 86400)
    past_run("天气", seconds=3)
    view = opened(studio)
    board = view.board
    studio.wait(board.isVisible)
    assert rows(board.tools)[0] == ["<b>find</b>", "4", "75%"]
    assert rows(board.endings) == [["finished", "2", "66.7%"], ["timeout", "1", "33.3%"]]
    studio.call(board.tools.table.setCurrentItem, board.tools.table.topLevelItem(1))
    assert "mail.send: 100%" in board.tools.chart.accessibleDescription()

    image = board.runs.chart.grab().toImage()
    painted = {image.pixel(x, y) for x in range(image.width()) for y in range(30, image.height())}
    assert {theme.tokens().success.rgb(), theme.tokens().danger.rgb()} <= painted

    view.graph.setCurrentText("Desk")
    view.period.setCurrentText("Last 24 hours")
    studio.call(view.period.activated.emit, 1)
    studio.wait(lambda: board.runs.figure.text() == "1")
    assert rows(board.nodes) == [["work", "4", "1 s", "1 s"]]


def test_a_threshold_is_checked_saved_and_flags_its_card(studio):
    past_run(error="tool")
    view = opened(studio)
    studio.wait(view.board.isVisible)
    studio.press("Thresholds…")
    studio.press("Add a threshold")
    dialog = studio.dialog()
    row = dialog.rows[0]
    row.measure.setCurrentText("Success rate of a tool")
    row.limit.setText("99")
    studio.press("Save")
    assert "Give a limit, such as 95%" in dialog.problem.text() and not saved_rules()
    row.limit.setText("99%")
    studio.press("Save")
    studio.wait(view.alerts.isVisible)
    assert [rule.text for rule in saved_rules()] == ["tool_success_rate < 99%"]
    assert view.alerts.text() == "Success rate of shop.find is 0%, below 99%."
    assert view.board.tools.flag.isVisible() and not view.board.runs.flag.isVisible()

    rules_path().write_text("{")
    studio.call(view.refresh)
    studio.wait(lambda: "not valid JSON" in view.alerts.text())
    assert view.board.isVisible()
