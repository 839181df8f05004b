"""`chat`: a run for each message, all in one conversation."""

from __future__ import annotations

from argparse import Namespace
from contextlib import aclosing

from stepwire import launch
from stepwire.engine.spec import RunSpec, new_run_id
from stepwire.graph.chat_binding import message_input, reply_text
from stepwire.graph.program import Program, load_program
from stepwire.headless import console
from stepwire.headless.cli import interrupts
from stepwire.headless.cli.inputs import given_inputs
from stepwire.headless.cli.interactive import attend, read_line
from stepwire.headless.cli.outputs import Notices, saving_folder, with_files_saved
from stepwire.headless.cli.running import launcher_for, tell_ending
from stepwire.headless.cli.stray_output import secrets_hidden
from stepwire.headless.telemetry_options import telemetry_from
from stepwire.headless.warming import warm_up_for
from stepwire.services.dispatch import Services
from stepwire.values import Json


def chat(options: Namespace) -> int:
    program = load_program(options.graph)
    inputs = given_inputs(program, options)
    message = message_input(program, inputs)
    launch.checked_inputs(program, inputs | {message: (program.inputs[message].choices or [""])[0]})
    options.save = saving_folder(options.save)
    console.reserve_input()
    return interrupts.run_interruptibly(_converse(program, inputs, message, options))


async def _converse(program: Program, inputs: dict[str, Json], message: str, options: Namespace) -> int:
    launcher, conversation = launcher_for(options), options.conversation or new_run_id()
    code = console.FINISHED
    if launcher is launch:
        warm_up_for([program], options.model)
    if console.is_attended():
        console.tell(f"{program.name}. End with /quit, and come back with --conversation {conversation}")
    with telemetry_from(options) as observer, secrets_hidden(program):
        async with aclosing(Services(options.model)) as services:
            while (line := await read_line("> ")) is not None and line.strip() != "/quit" and not console.reader_left:
                if not line.strip():
                    continue
                spec = RunSpec(inputs=inputs | {message: line}, model=options.model, conversation=conversation)
                run = await launcher.start(program, spec, services=services)
                observer.watch(run)
                (notices := Notices()).watch(run)
                result = await attend(run, asks=True, quiet=options.quiet, keeps_steps=False)
                if result.status == "finished":
                    outputs = with_files_saved(result.outputs, result.run, options.save)
                    console.show(reply_text(program, outputs))
                    console.flush()
                    notices.tell()
                else:
                    tell_ending(result)
                    code = console.EXIT_CODES[result.status]
    return code
