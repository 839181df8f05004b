"""The statistics view. Nothing of it is imported until it is first opened."""

from stepwire_studio.actions import Action
from stepwire_studio.window import MainWindow


def install(window: MainWindow) -> None:
    def show() -> None:
        from stepwire_studio.statistics.view import StatisticsView

        view = window.findChild(StatisticsView) or StatisticsView(window)
        view.show()
        view.raise_()
        view.activateWindow()

    window.add_action(Action("view.statistics", "Statistics", show, menu="Run", icon="chart-bar", group=90))
