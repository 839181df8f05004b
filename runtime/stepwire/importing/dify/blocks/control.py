"""The blocks that choose a way, answer, or end a run."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace

from stepwire.graph.node import SPECIAL_PORTS
from stepwire.graph.settings import inserting
from stepwire.importing.dify.conditions import test_of
from stepwire.importing.dify.draft import Exit
from stepwire.importing.dify.fields import Selector
from stepwire.importing.dify.flow import Block
from stepwire.importing.dify.site import Site
from stepwire.importing.dify.texts import joined, pieces
from stepwire.importing.dify.values import Value, literal
from stepwire.values.updates import numbered_name

ELSE = "else"
_LONGEST_PORT = 40


def port_name(wanted: str, taken: Container[str]) -> str:
    name = " ".join(wanted.split())[:_LONGEST_PORT].strip() or "case"
    return numbered_name(f"{name}_" if name in (ELSE, "next", *SPECIAL_PORTS) else name, taken)


def end(site: Site) -> None:
    outputs = {}
    for output in site.data.parts("outputs"):
        output.ignore("value_type")
        outputs[output.text("variable")] = inserting(site.value(output.selector("value_selector")).otherwise("none"))
    rivals = (block for block in site.draft.flow.of_type("end") if _gives_otherwise(site, block, outputs))
    if rival := site.first_beside(rivals):
        name = site.draft.ids[rival.id]
        site.differs(f"If {name} is reached too, the run fails, since both give one output. Dify kept the later value.")
    if any(link.source == site.block.id for link in site.draft.paths[site.block.parent].links):
        site.differs("Its connections to later nodes are left out, as a branch stops here. Wire them from before it.")
    site.add("end", outputs=outputs)
    site.result.exits = {}


def _gives_otherwise(site: Site, end: Block, outputs: dict[str, str]) -> bool:
    given = site.scope.nodes.get(site.draft.ids[end.id], {}).get("outputs", {})
    return any(given.get(name, value) != value for name, value in outputs.items())


def answer(site: Site) -> None:
    site.data.ignore("variables")
    parts, said = list(pieces(site, site.data.text("answer"))), site.draft.chat.said
    if any(isinstance(part, Value) and part.holds_files for part in parts):
        site.differs("A file in the answer is given by its name, and not as a link.")
    text = joined(site, parts, as_markdown=True)
    if said is None:
        site.add("end", outputs={"answer": text})
        site.result.exits = {}
    elif site.is_read("answer"):
        site.add("reply", text=text)
        site.helper("noted", "set", value=inserting(site.id), output=said)
        site.result.key = site.id
        site.gives(answer=Value(site.id, "string"))
    else:
        site.add("reply", text=text, output=said)


def if_else(site: Site) -> None:
    data = site.data
    if data.get("cases") is None:
        groups = {"true": data}
    else:
        data.ignore("conditions", "logical_operator")
        groups = {case.text("case_id"): case for case in data.parts("cases")}

    def read(selector: Selector) -> Value:
        """Dify fails on a value that does not exist, as reading it does here."""
        value = site.value(selector)
        return value.or_null() if site.block.parent else replace(value, present=None)

    names = ["yes"] if len(groups) == 1 else [f"case_{number}" for number in range(1, len(groups) + 1)]
    ports = dict(zip(groups, names, strict=True))
    cases = [{"port": ports[case], "when": test_of(site, group, "conditions", read)} for case, group in groups.items()]
    site.add("condition", cases=cases)
    ports["false"] = ELSE
    site.result.exits = {handle: [Exit(site.id, port)] for handle, port in ports.items()}
    case_ids = literal({port: handle for handle, port in ports.items()})
    site.gives(
        result=Value(f"{site.id} != 'else'", "boolean"), selected_case_id=Value(f"{case_ids}[{site.id}]", "string")
    )
