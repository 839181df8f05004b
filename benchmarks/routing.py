"""How often a condition sorts a chat's second message rightly, with its history and without it.

    python benchmarks/routing.py meaning
    python benchmarks/routing.py model --every 6      STEPWIRE_MODEL chooses the model

The chats are in routing_chats.py. By default these are the ones that nothing was tuned to.
"""

import argparse
import asyncio
from collections import defaultdict

from routing_chats import TUNED, UNSEEN

import stepwire
from stepwire.graph.program import build_program


def router(desk, by, history):
    cases = [{"port": port, "means": subject.means} for port, subject in desk.subjects.items()]
    sort = {"id": "sort", "type": "condition", "by": by, "about": "{{ text }}", "cases": cases}
    return build_program(
        {
            "format": 1,
            "state": {"text": {"type": "string", "input": True}, "chat": {"type": "array", "input": True}},
            "nodes": [
                {"id": "start", "type": "start"},
                sort | ({"history": "chat"} if history else {}),
                {"id": "done", "type": "end", "outputs": {"port": "{{ sort }}"}},
            ],
            "edges": [
                {"from": "start", "to": "sort"},
                *({"from": "sort", "port": port, "to": "done"} for port in (*desk.subjects, "else")),
            ],
        }
    )


def trials(desk):
    """Each is its kind, the chat so far, the message, and the right port."""
    for port, subject in desk.subjects.items():
        asked, answered = subject.exchange
        chat = [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
        yield from (("follow-up", chat, text, port) for text in subject.follow_ups)
        for other in desk.subjects.keys() - {port}:
            yield from (("another case", chat, text, other) for text in desk.subjects[other].fresh)
        yield from (("no case", chat, text, "else") for text in desk.other)


async def main(options):
    right = defaultdict(lambda: defaultdict(list))
    for desk in TUNED if options.tuned else UNSEEN:
        graphs = {history: router(desk, options.by, history) for history in (False, True)}
        for kind, chat, text, port in sorted(trials(desk), key=str)[:: options.every]:
            for history, graph in graphs.items():
                result = await stepwire.arun(graph, {"text": text, "chat": chat}, record=False)
                right[kind][history].append(result.outputs.get("port") == port)
    print("| Message | Cases | Right alone | Right with the history |\n|---|---|---|---|")
    for kind, found in right.items():
        print(f"| {kind} | {len(found[True])} | {sum(found[False])} | {sum(found[True])} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("by", choices=["meaning", "model"])
    parser.add_argument("--every", type=int, default=1, help="take only every nth message")
    parser.add_argument("--tuned", action="store_true", help="use the chats that the routing was tuned on")
    asyncio.run(main(parser.parse_args()))
