"""Problems, edits and runs in few words, each with what a model can do about it."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

from stepwire.authoring.trials import Trial, is_mocked
from stepwire.debug.decisions import tried_cases
from stepwire.engine.events import node_path
from stepwire.errors import Failure, Problem, UsageError, counted, suggestion
from stepwire.graph.editing.changes import Changes
from stepwire.graph.editing.index import GraphIndex
from stepwire.graph.file import ONLY_DRAWN, TEXT_SETTINGS, Document
from stepwire.graph.registry import included_in
from stepwire.journal.order import in_causal_order
from stepwire.journal.report import CallReport, Reporter
from stepwire.journal.skips import missed_outputs
from stepwire.journal.trace import Trace, TracedStep
from stepwire.values import Json, brief
from stepwire.values.requests import CallKind
from stepwire.values.updates import joined_lines

SHORT_ID = 10
"""So many characters name a run."""
_MOST_PROBLEMS, _MOST_ITEMS, _STEPS_OF_A_RUN, _STEPS_OF_A_TRACE = 25, 12, 30, 80
_LONGEST_TEXT, _LONGEST_VALUE, _LONGEST_GRAPH = 1_200, 3_500, 40_000


def value_text(value: Json, most: int = _LONGEST_VALUE) -> str:
    """As JSON. Long texts and lists lose their middles, so that the value's shape can still be seen."""
    text = json.dumps(_shortened(value, min(most, _LONGEST_TEXT)), ensure_ascii=False)
    return text if len(text) <= most + 50 else f"{text[:most]}… ({len(text):,} characters)"


def _shortened(value: Json, most: int) -> Json:
    if isinstance(value, str) and len(value) > most:
        return f"{value[: most * 2 // 3]} […{len(value) - most:,} characters…] {value[-most // 3 :]}"
    if isinstance(value, list):
        items = value if len(value) <= _MOST_ITEMS else [*value[:6], f"…{len(value) - 10:,} more…", *value[-4:]]
        return [_shortened(item, most) for item in items]
    return {key: _shortened(item, most) for key, item in value.items()} if isinstance(value, dict) else value


def graph_text(graph: Document, only: Sequence[str] | None = None) -> str:
    """The file without its layout, a node or a wire to each line. Of a large graph, only an outline."""
    index, lines = GraphIndex(graph), []
    if only:
        wires = [wire for name, wire in index.edges.items() if name.source in only or name.target in only]
        graph = graph | {"nodes": [index.nodes[node] for node in only if node in index.nodes], "edges": wires}
    for key, value in _as_edited(graph).items():
        if key in ("nodes", "edges") and isinstance(value, list):
            lines += ["wires:" if key == "edges" else "nodes:", *(json.dumps(one, ensure_ascii=False) for one in value)]
        elif key != "format":
            lines.append(f"{key}: {json.dumps(value, ensure_ascii=False)}")
    if len(text := "\n".join(lines)) <= _LONGEST_GRAPH or only:
        return text
    outline = (f"{name} ({index.kind(name).type}) → {', '.join(index.successors(name))}" for name in index.nodes)
    return "It is large, so here is an outline. To see more, name some nodes.\n" + "\n".join(outline)[:_LONGEST_GRAPH]


def _as_edited(graph: Document) -> Document:
    def node_of(node: Json) -> Json:
        if not isinstance(node, dict):
            return node
        texts = {key: joined_lines(node[key]) for key in TEXT_SETTINGS if isinstance(node.get(key), list)}
        inline = included_in(node)
        return node | texts | ({inline[0]: _as_edited(inline[1])} if inline and isinstance(inline[1], dict) else {})

    kept = {key: value for key, value in graph.items() if key not in ONLY_DRAWN}
    return kept | {"nodes": list(map(node_of, kept["nodes"]))} if isinstance(kept.get("nodes"), list) else kept


def problems_text(problems: Sequence[Problem]) -> str:
    if not problems:
        return "Check: no problems."
    errors = sum(problem.severity == "error" for problem in problems)
    head = f"Check: {counted(errors, 'error')}, {counted(len(problems) - errors, 'warning')}."
    lines = [
        f"- {one.severity}{f' in {one.setting}' if one.setting and not one.node else ''}: {one}"
        + (f" (setting: {one.setting})" if one.setting and one.node else "")
        for one in problems[:_MOST_PROBLEMS]
    ]
    return "\n".join([head + " It cannot run until the errors are mended." * bool(errors), *lines])


def changes_text(changes: Changes) -> str:
    parts = []
    for fate in ("added", "changed", "removed"):
        names = [name for name, its in changes.nodes.items() if its == fate][:40]
        names += [counted(wires, "wire")] if (wires := list(changes.wires.values()).count(fate)) else []
        parts += [f"{fate.capitalize()} {', '.join(names)}."] if names else []
    parts += [f"Settings: {', '.join(changes.settings)}."] if changes.settings else []
    return " ".join(parts) or "Nothing changed: it was so already."


def trial_text(trial: Trial) -> str:
    refusals = {node_path(step): why for step, why in trial.refused.items()}
    lines = [
        f'Refused at {node}: {why} To go on, give mocks: {{"{node}": ITS_RESULT}}.' for node, why in refusals.items()
    ]
    return "\n".join([_run_text(trial.run, trial.trace, _STEPS_OF_A_RUN), *lines, *trial.remarks])


def trace_text(run: str, inputs: dict[str, Json], trace: Trace) -> str:
    return f"Inputs: {value_text(inputs, 1_500)}\n{_run_text(run, trace, _STEPS_OF_A_TRACE)}"


def _run_text(run: str, trace: Trace, most_steps: int) -> str:
    ended = trace.ended
    steps = [step for step in in_causal_order(trace) if not (step.parent and _is_plain_start_or_end(trace, step))]
    lines = [f"Run {run[:SHORT_ID]}: {ended.status if ended else 'not ended'}. Steps:", *_step_lines(steps, most_steps)]
    reached = {step.node for step in steps if step.parent is None}
    if unreached := [node for node in trace.program.plan.ids if node not in reached]:
        lines.append(f"Not reached: {', '.join(unreached[:30])}.")
    lines += [f"Warning: {text}" for text in (*list(dict.fromkeys(_warnings(steps)))[:5], *missed_outputs(trace))]
    if ended and (error := ended.error):
        place = error.get("step") or error.get("node")
        lines.append(f"Error{f' at {place}' if place else ''} ({error['kind']}): {error['message'][:_LONGEST_TEXT]}")
    elif ended and ended.status == "finished":
        lines.append(f"Outputs: {value_text(ended.outputs, 2_000)}")
    if ended and ended.waiting:
        lines += [f"Question: {value_text(question, 800)}" for question in ended.waiting[:5]]
        lines.append(f'To go on, rerun with answers: {{"{node_path(ended.waiting[0]["step"])}": THE_ANSWER}}.')
    return "\n".join(lines)


def _is_plain_start_or_end(trace: Trace, step: TracedStep) -> bool:
    return step.in_graph and step.status == "finished" and trace.node_of(step).role in ("start", "end")


def _warnings(steps: list[TracedStep]) -> Iterator[str]:
    for step in steps:
        for notes in (step.notes, *(call.answer.notes for call in step.calls.values() if call.answer)):
            if notes and "warning" in notes:
                yield notes["warning"]


def _step_lines(steps: list[TracedStep], most: int) -> Iterator[str]:
    """Of too many steps, the first, the last and those that failed."""
    failed = [number for number, step in enumerate(steps) if step.error][: most // 3]
    shown = {*range(most // 3), *failed, *range(len(steps) - most + most // 3 + len(failed), len(steps))}
    last = -1
    for number in sorted(shown.intersection(range(len(steps)))):
        if number > last + 1:
            yield f"  … {counted(number - last - 1, 'step')} …"
        last = number
        yield _step_line(steps[number])


def _step_line(step: TracedStep) -> str:
    notes = step.notes or {}
    facts = [
        step.status != "finished" and step.status.upper(),
        step.port not in (None, "next") and f"→ {step.port}",
        step.result not in (None, step.port) and f"= {brief(step.result, 120)}",
        step.error and f"({step.error['kind']}: {step.error['message'][:200]})",
        "(mocked)" if is_mocked(step) else step.reused and "(reused)",
        notes.get("why") and f"({notes['why']})",
    ]
    return "  " + " ".join([step.step, *(str(fact) for fact in facts if fact)])


def step_text(trace: Trace, name: str) -> str:
    """A node's name stands for its step that failed, or else for its last."""
    found = [step for step in trace.steps if step.step == name] or [
        step for step in trace.steps if node_path(step.step) == name and not step.is_item
    ]
    if not found:
        hint = suggestion(name, [step.step for step in trace.steps[:1000]])
        raise UsageError(f"The run has no step '{name}'.{hint or ' Call trace with no step to list them.'}")
    step = next((one for one in found if one.error), found[-1])
    report = Reporter(trace, full=True).report(step)
    lines = [f"Step {step.step}: {step.status}" + (f", left by '{step.port}'." if step.port else ".")]
    lines += [f"Its node has {len(found)} steps, from {found[0].step} to {found[-1].step}."] if len(found) > 1 else []
    lines += [f"Why: {report['why']}"] if report["why"] else []
    for read in report["reads"]:
        lines.append(f"Read {read['key']} = {value_text(read['value'], 900) if 'value' in read else '(not set)'}")
    lines += [f"Case {case}" for case in tried_cases(trace, step)]
    lines += [line for call in report["calls"][-3:] if call["kind"] != CallKind.DESCRIBE for line in _call_lines(call)]
    lines += _unsent_prompt(trace, step) if step.in_graph and is_mocked(step) else []
    lines += [f"Result: {value_text(step.result, 1_200)}"] if not step.in_graph and not report["calls"] else []
    lines += [f"Wrote {one['key']} ({one['op']}): {value_text(one['value'], 1_200)}" for one in report["writes"]]
    lines += [f"Error ({step.error['kind']}): {step.error['message'][:_LONGEST_VALUE]}"] if step.error else []
    lines += ["Inside it:", *_step_lines(step.children, _STEPS_OF_A_RUN)] if step.children else []
    return "\n".join([*lines, f"Went on to: {', '.join(report['to']) or 'nothing'}."] if step.in_graph else lines)


def _unsent_prompt(trace: Trace, step: TracedStep) -> list[str]:
    node = trace.node_of(step)
    try:
        request = None if node.traits.for_each is not None else node.first_request(partial(trace.value, step))
    except Failure as failure:
        return [f"Without its mock it would fail: {failure.message}"]
    return [f"Without its mock it would send: {value_text(request['messages'])}"] if request else []


def _call_lines(call: CallReport) -> Iterator[str]:
    request = call["request"]
    if call["kind"] == CallKind.MODEL and "tools" in request:
        request = request | {"tools": [tool["name"] for tool in request["tools"]]}
    yield f"Call ({call['kind']}): {value_text(request)}"
    if call["source"] and not call["error"]:
        yield f"  Answer: {value_text(call['result'], 1_500)}"
    notes: dict[str, Json] = dict(call["notes"])
    yield from (
        f"  {name.capitalize()}: {str(notes[name])[-900:]}" for name in ("printed", "traceback") if name in notes
    )
