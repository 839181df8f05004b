"""Common arrangements of nodes, ready-wired. Each runs as it is, with stand-ins where the user's own steps go."""

from dataclasses import dataclass
from typing import Literal

from stepwire.graph.editing.card_size import COLUMN
from stepwire.graph.file import FORMAT, Document
from stepwire.values import Json


@dataclass(frozen=True)
class Pattern:
    """A piece of a graph with one input. Control enters at the nodes that no wire leads to, and leaves by the last.

    It may have an End, which is left out where the graph goes on after it.
    """

    title: str
    description: str
    icon: str
    words: str
    """By which a search finds it, the most telling first."""
    graph: Document
    """Its `state` declares the input and nothing else."""
    takes: Literal["value", "list", "nothing"] = "value"
    """What from the nodes before it may stand in for its input."""
    folder: str = ""
    """If it works in the graph's `access.folder`: the title of the dialog that asks for one."""
    exports_folder: bool = True
    """False where the folder holds work to do, of which an export needs none."""


def wired(state: dict[str, Json], wires: str, **nodes: dict[str, Json]) -> Document:
    """Each wire is written `from>to` or `from:port>to`, and may end with `*max`."""
    edges = []
    for wire in wires.split():
        start, _, end = wire.partition(">")
        (source, _, port), (target, _, most) = start.partition(":"), end.partition("*")
        edge = {"from": source, "port": port, "to": target, "max": most and int(most)}
        edges.append({key: value for key, value in edge.items() if value})
    return {"format": FORMAT, "state": state, "nodes": [{"id": id} | one for id, one in nodes.items()], "edges": edges}


def _set(title: str, value: str, **more: Json) -> dict[str, Json]:
    return {"type": "set", "title": title, "value": value} | more


_TEXT = {"text": {"type": "string", "input": True, "default": "Hello"}}
_WHICHEVER_CAME = {"type": "aggregator", "title": "Whichever came", "mode": "first"}

LOOP = Pattern(
    "Loop with a limit",
    "Repeats a step until a condition holds, or its rounds are used up.",
    "repeat",
    "loop while until repeat cycle again refine iteration",
    wired(
        _TEXT,
        "draft>improve improve>good_enough good_enough:else>improve*5 good_enough:yes>final good_enough:limit>final",
        draft=_set("First draft", "{{ text }}"),
        improve=_set("Improve it", "{{ draft }}!", output="draft"),
        good_enough={
            "type": "condition",
            "title": "Good enough?",
            "cases": [{"port": "yes", "when": "'!!!' in draft"}],
        },
        final=_set("Last draft", "{{ draft }}"),
    ),
)
FOR_EACH = Pattern(
    "For each item",
    "Runs several nodes for each item of a list, and gives the list of results.",
    "format-list-numbered",
    "for each foreach iteration iterate iterator map batch batches split loop over items list array",
    wired(
        {"items": {"type": "array", "input": True, "default": ["red", "green", "blue"]}},
        "",
        each={
            "type": "subgraph",
            "title": "For each item",
            "for_each": "{{ items }}",
            "inputs": {"one": "{{ item }}"},
            "graph": {"name": "Double-click to see its steps"}
            | wired(
                {"one": {"input": True}},
                "start>first first>second second>done",
                start={"type": "start"},
                first=_set("First step", "{{ one | upper }}"),
                second=_set("Second step", "{{ first }}!"),
                done={"type": "end", "outputs": {"result": "{{ second }}"}},
            ),
        },
    ),
    takes="list",
)
RETRY = Pattern(
    "Retry or fall back",
    "Tries a call again after a passing fault, and takes another way if it still fails.",
    "backup-restore",
    "retry fallback fall back try catch error handling on fail branch backoff default value",
    wired(
        {},
        "attempt>outcome attempt:error>fallback fallback>outcome",
        attempt={"type": "tool", "title": "Try three times", "tool": "calculator", "args": {"expression": "6 * 7"}}
        | {"retries": 2},
        fallback=_set("Fall back", "That failed: {{ error.message }}"),
        outcome=_WHICHEVER_CAME,
    )
    | {"layout": {"attempt": [0, 0], "fallback": [COLUMN, 80], "outcome": [2 * COLUMN, 0]}},
    takes="nothing",
)
PARALLEL = Pattern(
    "Parallel branches",
    "Runs two steps at the same time, and merges their results.",
    "call-split",
    "parallel fork fan out concurrent at once branches and merge",
    wired(
        _TEXT,
        "upper_case>merged lower_case>merged",
        upper_case=_set("One branch", "{{ text | upper }}"),
        lower_case=_set("Another branch", "{{ text | lower }}"),
        merged={"type": "aggregator", "title": "Merge", "mode": "object"},
    ),
)
APPROVAL = Pattern(
    "Approve, then act",
    "Asks a person before an action, and leaves it out if they say no.",
    "account-check-outline",
    "approval approve human in the loop confirm review consent sign off",
    wired(
        _TEXT,
        "approval:yes>action approval:no>declined action>outcome declined>outcome",
        approval={"type": "human", "title": "Approve?", "prompt": "Go ahead with this?\n{{ text }}"}
        | {"choices": ["yes", "no"]},
        action=_set("The action", "Done: {{ text }}"),
        declined=_set("Declined", "Not done."),
        outcome=_WHICHEVER_CAME,
    ),
)
PATTERNS = (LOOP, FOR_EACH, RETRY, PARALLEL, APPROVAL)

KNOWLEDGE = Pattern(
    "Knowledge",
    "Choose a folder and ask: searches its documents, and answers with citations.",
    "book-open-variant",
    "knowledge base rag retrieval retriever vector store embeddings folder ask pdf citations",
    wired(
        {"question": {"type": "string", "input": True}},
        "passages>answer",
        passages={"type": "tool", "title": "Knowledge", "tool": "search_files", "args": {"query": "{{ question }}"}},
        answer={
            "type": "llm",
            "title": "Answer",
            "prompt": "{% for hit in passages %}{{ hit.citation }}\n{{ hit.text }}\n\n{% endfor %}"
            "Answer from these passages, and cite each one that you use by its link.\n{{ question }}",
        },
    ),
    folder="The folder of documents to ask",
)


def for_files(*, are_pictures: bool, several: bool) -> Pattern:
    """An input that takes a file or several, and a node that reads or sees them."""
    name = ("picture" if are_pictures else "document") + "s" * several
    key = {"type": "array", "items": "file"} if several else {"type": "file"}
    each = {"for_each": f"{{{{ {name} }}}}"} if several else {}
    file = "{{ item }}" if several else f"{{{{ {name} }}}}"
    node: dict[str, dict[str, Json]]
    if are_pictures:
        node = {"look": {"type": "llm", "prompt": "Describe this picture.", "attach": file} | each}
    else:
        node = {"read": {"type": "tool", "tool": "read_file", "args": {"path": file}} | each}
    return Pattern(f"the {name}", "", "", "", wired({name: key | {"input": True}}, "", **node), takes="nothing")
