"""The path that a run took, as a Mermaid flowchart."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from stepwire.engine.events import node_path
from stepwire.journal.order import in_causal_order
from stepwire.journal.trace import Trace

_STYLES = {
    "failed": "stroke:#d33,stroke-width:2px",
    "waiting": "stroke:#d90,stroke-width:2px",
    "skipped": "stroke-dasharray:4 3",
}


def path_mermaid(trace: Trace) -> str:
    """A box for each node that was reached and an arrow for each wire taken, with counts. Subgraphs are frames."""
    ids: dict[str, str] = {}
    inside: dict[str, list[str]] = {}
    statuses: dict[str, Counter[str]] = {}
    arrows: Counter[tuple[str, str, str]] = Counter()
    previous: dict[str, str] = {}
    for step in in_causal_order(trace):
        if step.is_item:
            continue
        node = node_path(step.step)
        if node not in ids:
            ids[node] = f"n{len(ids)}"
            inside.setdefault(node.rpartition("/")[0], []).append(node)
        statuses.setdefault(node, Counter())[step.status] += 1
        for source in step.after:
            arrows[node_path(source), trace.by_id[source].port or "next", node] += 1
        if step.parent and not step.in_graph:  # Nested steps have no wires, so they are drawn in their order.
            if earlier := previous.get(step.parent.step):
                arrows[earlier, "next", node] += 1
            previous[step.parent.step] = node

    def boxes(scope: str, indent: str) -> Iterator[str]:
        for node in inside.get(scope, ()):
            marks = [status for status in statuses[node] if status != "finished"]
            label = _label(node.rpartition("/")[2], statuses[node].total(), *(f"({mark})" for mark in marks))
            if node in inside:
                yield from (f"{indent}subgraph {ids[node]} [{label}]", *boxes(node, indent + "  "), f"{indent}end")
            else:
                yield f"{indent}{ids[node]}[{label}]"
            yield from (f"{indent}style {ids[node]} {_STYLES[mark]}" for mark in marks if mark in _STYLES)

    lines = ["flowchart LR", *boxes("", "  ")]
    for (source, port, target), times in arrows.items():
        label = _label("" if port == "next" else port, times)
        lines.append(f"  {ids[source]} -->{f'|{label}|' if len(label) > 2 else ''} {ids[target]}")
    return "\n".join(lines)


def escaped(text: str) -> str:
    """Mermaid reads markup and Markdown in labels, so all but plain characters go as entities."""
    return re.sub(r"[^\w ,.?'()-]", lambda found: f"#{ord(found[0])};", text)


def _label(name: str, times: int, *marks: str) -> str:
    return '"' + " ".join(filter(None, (escaped(name), f"×{times}" if times > 1 else "", *marks))) + '"'
