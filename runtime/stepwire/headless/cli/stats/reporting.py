"""What `stepwire stats` does: add the runs up, print them, and tell of the thresholds that they cross."""

from __future__ import annotations

import html
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from pydantic_core import to_jsonable_python

from stepwire.errors import StepwireError, UsageError, suggestion
from stepwire.headless import console
from stepwire.headless.cli.stats.printing import lines
from stepwire.journal.store import Journal, default_journal
from stepwire.journal.summaries import RunSummary
from stepwire.statistics.alerts import Alert, alerts, parse_rule, save_rules, saved_rules
from stepwire.statistics.facts import FactReader, real_runs
from stepwire.statistics.figures import report

_WEBHOOK_SECONDS = 10


def show_stats(options: Namespace) -> int:
    rules = [parse_rule(text) for text in options.alert]
    if options.save:
        save_rules(rules)
    rules = rules or saved_rules()
    if options.webhook:
        _check_address(options.webhook)
    (period, seconds), journal = options.since, default_journal()
    summaries = real_runs(journal, max(0.0, time.time() - seconds))
    if options.graph is not None:
        summaries = _of_graph(journal, summaries, options.graph)
    made = report(list(FactReader().read(journal, summaries)))
    raised = list(alerts(rules, made.total))
    scope = f"{options.graph or 'All graphs'}, {period}"
    if options.json:
        console.show_json(to_jsonable_python(made) | {"alerts": to_jsonable_python(raised)})
    else:
        console.show("\n".join(lines(made, scope)))
    for rule in rules:
        if not rule.values(made.total):
            console.tell(f"No data for '{rule.text}' in this period.")
    for alert in raised:
        console.tell(f"ALERT: {alert.message}")
    if raised and options.webhook:
        _call_webhook(options.webhook, scope, raised)
    return console.FAILED if raised else console.FINISHED


def _of_graph(journal: Journal, summaries: list[RunSummary], graph: str) -> list[RunSummary]:
    """A misspelt name must not pass for a graph with nothing wrong."""
    if Path(graph).is_file():
        wanted = Path(graph).resolve()
        paths = {path for path in {one.path for one in summaries} if path and Path(path).resolve() == wanted}
        return [summary for summary in summaries if summary.path in paths]
    found = [summary for summary in summaries if summary.name == graph]
    if not found and graph not in (names := {summary.name for summary in journal.runs()}):
        raise UsageError(f"'{graph}' is neither a file nor the name of a graph that has run.{suggestion(graph, names)}")
    return found


def _check_address(url: str) -> None:
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise UsageError("The webhook should be an address that begins with https:// or http://.")


def _call_webhook(url: str, scope: str, raised: Sequence[Alert]) -> None:
    """The address is often the secret itself, so no message repeats it."""
    import httpx

    text = "\n".join([f"Stepwire: {scope}", *(alert.message for alert in raised)])
    # Chat services show `text`, and would take a name in angle brackets for a link or a mention.
    body = {"text": html.escape(text, quote=False), "scope": scope, "alerts": to_jsonable_python(raised)}
    try:
        response = httpx.post(url, json=body, timeout=_WEBHOOK_SECONDS)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise StepwireError(f"The webhook was not reached ({type(error).__name__}).") from None
    if not response.is_success:
        raise StepwireError(f"The webhook answered {response.status_code} {response.reason_phrase}.")
