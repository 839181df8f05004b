"""What History lists, and how each run or group of runs is written."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget, QTreeWidgetItem

from stepwire.errors import counted, duration
from stepwire_studio import theme, widgets
from stepwire_studio.debugger import stored, wording

if TYPE_CHECKING:
    from stepwire.evaluation.results import Heading
    from stepwire.journal.groups import RunGroup
    from stepwire.journal.summaries import RunSummary

_RUN, _GROUP = Qt.ItemDataRole.UserRole, Qt.ItemDataRole.UserRole + 1


@dataclass
class Listing:
    entries: Sequence[RunSummary | RunGroup] = ()
    inside: dict[str, list[RunSummary]] = field(default_factory=dict)
    """By open group, its latest runs."""
    verdicts: dict[str, bool] = field(default_factory=dict)
    """By run, whether it passed its scores."""
    headings: dict[str, Heading] = field(default_factory=dict)
    """Of the evaluations among the groups."""

    @property
    def runs(self) -> list[RunSummary]:
        from stepwire.journal.groups import RunGroup

        return [
            run
            for entry in self.entries
            for run in (self.inside.get(entry.id, ()) if isinstance(entry, RunGroup) else (entry,))
        ]


class _Line(NamedTuple):
    icon: tuple[str, str]
    texts: tuple[str, str, str, str]
    tip: str


def read_listing(search: str, limit: int, opened: Mapping[str, int]) -> Listing:
    """A search lists the runs themselves, whichever group they are in."""
    from stepwire.journal import groups

    journal = stored.journal()
    listing = Listing(journal.runs(limit, search) if search else groups.entries(journal, limit))
    listing.inside = {
        group: [journal.summary(run) for run in groups.runs_in(journal, group, most)] for group, most in opened.items()
    }
    listing.verdicts = journal.evaluations.verdicts([run.run for run in listing.runs])
    if wanted := {one.id for one in listing.entries if isinstance(one, groups.RunGroup) and one.kind == "evaluation"}:
        from stepwire.evaluation.stored import list_evaluations

        listing.headings = {heading.id: heading for heading in list_evaluations() if heading.id in wanted}
    return listing


def delete(runs: Sequence[RunSummary], groups: Sequence[RunGroup]) -> set[str]:
    """Gives the runs that are gone."""
    from stepwire.evaluation.stored import delete_evaluation
    from stepwire.journal.groups import runs_in

    journal = stored.journal()
    members = {group.id: runs_in(journal, group.id) for group in groups}
    recorded = [group for group in members if journal.evaluations.listed(id=group)]
    journal.delete(*{run.run for run in runs}.union(*(members[group] for group in members.keys() - set(recorded))))
    for evaluation in recorded:
        delete_evaluation(evaluation)
    return {run for run in {run.run for run in runs}.union(*members.values()) if not journal.has(run)}


def run_of(item: QTreeWidgetItem) -> RunSummary | None:
    run: RunSummary | None = item.data(0, _RUN)
    return run


def group_of(item: QTreeWidgetItem | None) -> RunGroup | None:
    group: RunGroup | None = item.data(0, _GROUP) if item else None
    return group


def show_listing(rows: QTreeWidget, listing: Listing) -> None:
    """Items are kept and written again, so the view stays where it is. What was selected stays selected."""
    from stepwire.journal.groups import RunGroup

    def write(item: QTreeWidgetItem, entry: RunSummary | RunGroup | None, line: _Line) -> None:
        item.setData(0, _RUN, None if isinstance(entry, RunGroup) else entry)
        item.setData(0, _GROUP, entry if isinstance(entry, RunGroup) else None)
        item.setIcon(0, theme.icon(*line.icon))
        for column, text in enumerate(line.texts):
            item.setText(column, text)
            item.setToolTip(column, widgets.tooltip(line.tip))
            if column:
                item.setForeground(column, theme.tokens().muted)
        item.setSelected(_identity(item) in chosen)

    chosen = set(map(_identity, rows.selectedItems())) - {None}
    rows.blockSignals(True)
    rows.setRootIsDecorated(any(isinstance(entry, RunGroup) for entry in listing.entries))
    for item, entry in zip(_children(rows.invisibleRootItem(), len(listing.entries)), listing.entries, strict=True):
        policy, runs, more = QTreeWidgetItem.ChildIndicatorPolicy, list["RunSummary"](), 0
        if isinstance(entry, RunGroup):
            runs = listing.inside.get(entry.id, [])
            more = entry.runs - len(runs) if runs else 0
            write(item, entry, _group_line(entry, listing.headings.get(entry.id)))
        else:
            write(item, entry, _run_line(entry, listing.verdicts.get(entry.run)))
        item.setChildIndicatorPolicy(policy.ShowIndicator if group_of(item) else policy.DontShowIndicator)
        children = _children(item, len(runs) + (more > 0))
        for child, run in zip(children, runs, strict=False):
            write(child, run, _run_line(run, listing.verdicts.get(run.run)))
        if more > 0:
            write(children[-1], None, _Line(("dots-horizontal", "muted"), (f"{more:,} more", "", "", ""), "List more"))
        item.setExpanded(bool(runs))
    rows.blockSignals(False)


def _identity(item: QTreeWidgetItem) -> str | None:
    run, group = run_of(item), group_of(item)
    return run.run if run else group.id if group else None


def _children(parent: QTreeWidgetItem, count: int) -> list[QTreeWidgetItem]:
    while parent.childCount() > count:
        parent.takeChild(count)
    return [parent.child(number) or QTreeWidgetItem(parent) for number in range(count)]


def _run_line(run: RunSummary, passed: bool | None) -> _Line:
    """In a batch or an evaluation a tick would be read as a right answer, so a run that has only finished gets none."""
    look, labels, status = wording.look_of(run.status), run.labels, str(run.status)
    icon, name = (look.icon, look.color), run.name
    if "evaluation" in labels:
        name = f"Case {labels.get('case')} · {'judge' if 'judge' in labels else labels.get('variant')}"
    if run.status == "finished" and not passed and ("evaluation" in labels or "batch" in labels):
        icon = ("circle-outline", "muted") if passed is None else ("close-circle", "danger")
        status = "finished" if passed is None else "finished, and failed a score"
    outcome = run.error["message"] if run.error else run.outputs if run.status == "finished" else run.status
    kind = "Test: " if "test" in labels else "Trial: " if "trial" in labels else "Rerun: " if run.parent else ""
    story = kind + " → ".join(filter(None, (run.inputs, outcome)))
    within = "" if run.conversation is None else f", in the conversation “{run.conversation}”"
    texts = name, wording.clock(run.started), " ".join(story.split()), duration(run.seconds) if run.ended else ""
    return _Line(icon, texts, f"Run {run.run}: {status}{within}\n{run.path or ''}\n{story}")


def _group_line(group: RunGroup, heading: Heading | None) -> _Line:
    parts = [counted(group.runs, "run") + (f", {group.failed:,} failed" if group.failed else "")]
    if heading:
        from stepwire.evaluation.wording import percent

        score = next(iter(heading.scores), "")
        means = {variant: scores.get(score) for variant, scores in heading.means.items()}
        parts += [f"{variant} {percent(mean)}" for variant, mean in means.items() if mean is not None]
    story, latest = f"{group.kind.capitalize()}: {' · '.join(parts)}", group.latest
    icon = "scale-balance" if group.kind == "evaluation" else "table-multiple"
    texts = heading.name if heading else latest.name, wording.clock(latest.started), story, ""
    return _Line((icon, "danger" if group.failed else "link"), texts, story)
