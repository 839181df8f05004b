"""`run`, `resume` and `rerun`."""

from __future__ import annotations

import asyncio
import shlex
from argparse import Namespace
from collections.abc import Coroutine
from contextlib import closing
from functools import partial
from typing import Any

from stepwire import launch
from stepwire.debug.faults import Faulty, check_faults
from stepwire.engine.calls import Usage
from stepwire.engine.events import Event
from stepwire.engine.run import Run
from stepwire.engine.spec import Result, RunSpec
from stepwire.errors import UsageError, counted, dollars
from stepwire.graph.file import parse_json
from stepwire.graph.node_paths import check_nodes
from stepwire.graph.program import load_program
from stepwire.headless import console
from stepwire.headless.cli import interrupts
from stepwire.headless.cli.asking import answer_forms
from stepwire.headless.cli.inputs import given_inputs, once_each, with_missing_asked
from stepwire.headless.cli.interactive import attend
from stepwire.headless.cli.outputs import Notices, output_text, saving_folder, with_files_saved
from stepwire.headless.cli.stray_output import secrets_hidden
from stepwire.headless.event_json import event_json
from stepwire.headless.telemetry_options import telemetry_from
from stepwire.headless.temporal import cluster_for
from stepwire.headless.warming import warm_up_for
from stepwire.values import Json
from stepwire.values.files import files_in

_MOST_QUESTIONS_SHOWN = 20
_FAULTS_OF_THE_GRAPH = ("template", "conflict", "loop_limit", "dead_end", "budget")
"""Resuming would meet these again, since it goes on with the graph as it was run."""
_QUICK_RUN_SECONDS = 0.1
"""A run that ends sooner without asking a model is not slowed by the import of LiteLLM."""


def launcher_for(options: Namespace) -> Any:
    """The cluster that the options name, or else this machine. Both have `start` and `resume`."""
    return cluster_for(options.temporal, options.namespace, options.queue) or launch


def run(options: Namespace) -> int:
    program, launcher = load_program(options.graph), launcher_for(options)
    mocks, faults = _json_values(options.mock), once_each(options.inject)
    check_nodes(program, mocks, "mock")
    check_faults(program, faults)
    if launcher is not launch and (options.no_record or faults):
        raise UsageError("--no-record and --inject work only for runs on this machine.")
    inputs = given_inputs(program, options)
    if _asks(options) and console.is_attended():
        inputs = with_missing_asked(program, inputs)
    spec = RunSpec(inputs=inputs, model=options.model, conversation=options.conversation)
    spec.pins, spec.labels = mocks, {"inject": faults} if faults else {}
    return _run_and_report(
        launch.start(program, spec, record=False) if options.no_record else launcher.start(program, spec), options
    )


def resume(options: Namespace) -> int:
    from stepwire.headless.cli.answers import given_answers  # A plain run starts faster without it.

    answers = given_answers(options.run, once_each(options.answer))
    return _run_and_report(
        launcher_for(options).resume(options.run, answers, retry_unknown=options.retry_unknown), options
    )


def rerun(options: Namespace) -> int:
    changes = RunSpec(from_step=options.from_step, allow_effects=options.allow_effects, model=options.model)
    program = options.graph and load_program(options.graph)
    return _run_and_report(
        launch.rerun(options.run, changes, values=_json_values(options.set), program=program), options
    )


def _json_values(pairs: list[tuple[str, str]]) -> dict[str, Json]:
    values = {}
    for name, text in once_each(pairs).items():
        try:
            values[name] = parse_json(text, f"The value for '{name}'")
        except UsageError as error:
            raise UsageError(f"""{error} Text needs quotes that the shell leaves on: '{name}="…"'.""") from None
    return values


def _asks(options: Namespace) -> bool:
    return not (options.no_ask or options.json or options.events)


def _run_and_report(starting: Coroutine[Any, Any, Run], options: Namespace) -> int:
    async def run_and_report() -> int:
        with closing(starting), telemetry_from(options) as observer:
            options.save = saving_folder(options.save)
            run, notices = await starting, Notices()
            notices.watch(run, recorded=_is_recorded(options))
            if faults := run.spec.labels.get("inject"):
                run.outside = Faulty(run.outside, faults)
            if isinstance(run, Run) and not (run.resumed or run.spec.pins or run.spec.parent):
                warm_up = partial(warm_up_for, [run.program], run.spec.model, one_run=True)
                asyncio.get_running_loop().call_later(_QUICK_RUN_SECONDS, warm_up)
            observer.watch(run)
            if options.events:
                run.listen(lambda event: _print_event(run, event))
            quiet = options.quiet or (options.events and console.out.isatty())
            try:
                with (
                    interrupts.if_cut_short(lambda: _report(_stopped(run), options, notices)),
                    secrets_hidden(run.program),
                ):
                    result = await attend(run, asks=_asks(options), quiet=quiet)
            except asyncio.CancelledError:
                result = _stopped(run)
            _report(result, options, notices)
            return console.EXIT_CODES[result.status]

    return interrupts.run_interruptibly(run_and_report())


def _print_event(run: Run, event: Event) -> None:
    console.show_json({"run": run.id, **event_json(event)})
    console.flush()


def _stopped(run: Run) -> Result:
    return Result(run.id, "stopped", {}, None, [], getattr(run, "usage", Usage()))


def _is_recorded(options: Namespace) -> bool:
    return not getattr(options, "no_record", False)


def _report(result: Result, options: Namespace, notices: Notices) -> None:
    """With --save, the plain form shows each file as the path of its copy, and JSON adds `saved`."""
    shown = with_files_saved(result.outputs, result.run, options.save)
    if options.json:
        saved = {name: value for name, value in shown.items() if value != result.outputs[name]} if options.save else {}
        more = {"saved": saved, "warnings": notices.warnings}
        console.show_json(result.as_json() | {name: value for name, value in more.items() if value})
    elif not options.events:
        _show_outputs(shown)
        if result.status != "finished" or (console.err.isatty() and not options.quiet):
            tell_ending(result, recorded=_is_recorded(options))
        if any(files_in(shown)):
            command = f"{console.program} resume {result.run}" if _is_recorded(options) else "run it again with"
            console.tell(f"To save the files: {command} --save FOLDER")
    notices.tell()


def _show_outputs(outputs: dict[str, Json]) -> None:
    """A single output stands alone, so that it can be piped on."""
    for name, value in outputs.items():
        console.show(output_text(value) if len(outputs) == 1 else f"{name}: {output_text(value)}")


def tell_ending(result: Result, *, recorded: bool = True) -> None:
    resume, usage = f"{console.program} resume {result.run}", result.usage
    if result.status == "finished":
        cost = ", unknown cost" if usage.cost is None else f", {dollars(usage.cost)}" if usage.cost else ""
        console.tell(f"Run {result.run} finished" + (f": {usage.tokens:,} tokens{cost}." if usage.tokens else "."))
        return
    if error := result.error:
        place = f" at {place}" if (place := error.get("step") or error["node"]) else ""
        console.tell(f"Run {result.run} failed{place} ({error['kind']}): {error['message']}")
        for call in error.get("calls", ()):
            console.tell(f"  Meanwhile {call['step']} called {call['call']}, which may have acted.")
        again = f"try again with `{resume}`"
        if error["kind"] in _FAULTS_OF_THE_GRAPH:
            again = f"mend the graph, and `{console.program} rerun {result.run}` reuses the answers so far"
        advice = f"See its steps with `{console.program} trace {result.run}`; {again}."
        if error["kind"] == "storage":
            advice = f"Once that is mended, `{resume}` carries it on, if any of it could be recorded."
    elif result.waiting:
        console.tell(f"Run {result.run} waits for {counted(len(result.waiting), 'answer')}:")
        for question in result.waiting[:_MOST_QUESTIONS_SHOWN]:
            choices = f" [{'/'.join(question['choices'])}]" if question["choices"] else ""
            console.tell(f"  {question['step']}: {question['prompt']}{choices}")
        advice = f"Answer with: {resume} --answer {shlex.quote(result.waiting[0]['step'] + '=ANSWER')}"
        advice = f"{advice}\n{answer_forms(result.waiting[0])}".strip()
    else:
        console.tell(f"Run {result.run} stopped.")
        advice = f"Carry on with: {resume}"
    console.tell(advice if recorded else "It was not recorded, so it cannot be resumed.")
