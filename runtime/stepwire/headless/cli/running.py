"""`run`, `resume` and `rerun`."""

from __future__ import annotations

import asyncio
from argparse import Namespace
from collections.abc import Awaitable

from stepwire import launch
from stepwire.engine.events import Event
from stepwire.engine.run import Run
from stepwire.engine.spec import Result, RunSpec
from stepwire.graph.file import parse_json
from stepwire.graph.program import load_program
from stepwire.headless.cli import console, interrupts
from stepwire.headless.cli.inputs import given_inputs, once_each
from stepwire.headless.event_json import event_json
from stepwire.values import as_text


def run(options: Namespace) -> int:
    program = load_program(options.graph)
    spec = RunSpec(inputs=given_inputs(program, options), model=options.model, conversation=options.conversation)
    return interrupts.run_interruptibly(_carry(launch.start(program, spec, record=not options.no_record), options))


def resume(options: Namespace) -> int:
    resuming = launch.resume(options.run, once_each(options.answer), retry_unknown=options.retry_unknown)
    return interrupts.run_interruptibly(_carry(resuming, options))


def rerun(options: Namespace) -> int:
    values = {key: parse_json(text, f"The value of '{key}'") for key, text in once_each(options.set).items()}
    changes = RunSpec(from_step=options.from_step, allow_effects=options.allow_effects, model=options.model)
    return interrupts.run_interruptibly(_carry(launch.rerun(options.run, changes, values=values), options))


async def _carry(starting: Awaitable[Run], options: Namespace) -> int:
    run = await starting

    def print_event(event: Event) -> None:
        console.show_json({"run": run.id, **event_json(event)})
        console.flush()

    if options.events:
        run.listen(print_event)
    try:
        result = await run.execute()
    except asyncio.CancelledError:
        result = Result(run.id, "stopped", {}, None, [], run.usage)
    if options.json:
        console.show_json(result.as_json())
    elif not options.events:
        for name, value in result.outputs.items():
            console.show(as_text(value) if len(result.outputs) == 1 else f"{name}: {as_text(value)}")
        console.tell(f"{result.run} {result.status} {result.error or result.waiting or ''}")
    return console.EXIT_CODES[result.status]
