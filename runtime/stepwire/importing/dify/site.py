"""What a converter works with: its block, the values that the block can read, and the place for its nodes."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stepwire.importing.dify.draft import Converted, Draft, Exit, Scope
from stepwire.importing.dify.fields import Selector, Unsupported
from stepwire.importing.dify.flow import BEGIN, END, FAILED, NEXT, Block, normalised
from stepwire.importing.dify.values import NOTHING, Value, access, all_of, any_of, literal
from stepwire.importing.report import Difference, Gap, Need
from stepwire.values import Json

_MOST_COMPARED = 20
_OF_A_FAILURE = {"error_message": "error.message", "error_type": "error.kind"}


class Site:
    def __init__(self, draft: Draft, block: Block, scope: Scope, for_each: dict[str, Json]) -> None:
        self.draft, self.block, self.scope = draft, block, scope
        self.id, self.data = draft.ids[block.id], block.data
        self.result = Converted(scope)
        self.for_each = for_each
        """Settings for its node, where the block is all that an iteration holds."""

    # Making nodes

    def add(self, kind: str, **settings: Any) -> str:
        """The block's own node, wired after the one that was added before. Settings that are None are left out."""
        title = self.block.title if self.block.title.casefold() not in ("", self.id) else None
        notes = self.data.text("desc").strip() or None
        return self._add(self.id, kind, {"title": title, "notes": notes, **settings, **self.for_each}, chained=True)

    def helper(self, purpose: str, kind: str, *, chained: bool = True, **settings: Any) -> str:
        self.draft.helpers.append(name := self.draft.name(f"{self.id[:20]} {purpose}"))
        return self._add(name, kind, settings, chained)

    def _add(self, name: str, kind: str, settings: dict[str, Any], chained: bool) -> str:
        kept = {key: value for key, value in settings.items() if value is not None or key == "value"}
        self.scope.add({"id": name, "type": kind, **kept}, self.block)
        result = self.result
        if chained:
            self.scope.wire(result.exits.get(NEXT, []), name)
            result.entry, result.key, result.exits = result.entry or name, name, {NEXT: [Exit(name)]}
            result.nodes.append(name)
        return name

    def gives(self, **outputs: Value) -> None:
        self.result.outputs |= outputs

    def is_read(self, *outputs: str) -> bool:
        return any(self.draft.flow.reads[self.block.id, output] for output in outputs)

    def first_beside(self, others: Iterable[Block]) -> Block | None:
        """One of the latest converted blocks among these that may run at the same time as this one."""
        paths, converted = self.draft.paths[self.block.parent], self.draft.converted
        earlier = [other for other in others if other.parent == self.block.parent and other.id in converted]
        return next((one for one in earlier[-_MOST_COMPARED:] if paths.run_side_by_side(self.block.id, one.id)), None)

    # Reporting

    def differs(self, why: str) -> None:
        self.draft.differences.append(Difference(self.id, why))

    def differs_everywhere(self, why: str) -> None:
        """For what holds of every block of a kind, and so is said once."""
        if all(why != one.why for one in self.draft.differences):
            self.differs(why)

    def lacks(self, need: Need, why: str, helper: str | None = None) -> None:
        if self.draft.paths[self.block.parent].can_run(self.block.id):
            self.draft.missing.append(Gap(helper or self.id, why, need))
        else:
            self.differs(f"{why} No run comes to this node.")

    # Reading values

    def value(self, selector: Selector, *, may_be_secret: bool = False) -> Value:
        """As the block sees it when it runs."""
        return self._read(selector, self.block.id, self.block.parent, self.scope, may_be_secret)

    def value_after_body(self, selector: Selector, inner: Scope) -> Value:
        """As a container sees it when a round or an item has ended."""
        return self._read(selector, END, self.block.id, inner, may_be_secret=False)

    def _read(self, selector: Selector, reader: str, level: str | None, scope: Scope, may_be_secret: bool) -> Value:
        selector = normalised(selector)
        if variable := self.draft.variables.get(selector[:2]):
            if variable.is_secret and not may_be_secret:
                raise Unsupported(
                    f"It reads the secret {selector[1]}, and only a tool's arguments can hold a secret. "
                    "Give the secret straight to the request or the code that needs it."
                )
            value, home = variable, scope if variable.is_secret else self.draft.main
        else:
            value, home = self._output(selector, reader, level) or (NOTHING, scope)
        value = self._carried(value, home, scope, selector[1] if selector[1:] else "value")
        for name in selector[2:] if value is not NOTHING else ():
            value = value.at(name)
        return value

    def _carried(self, value: Value, home: Scope, scope: Scope, name: str) -> Value:
        if scope is home or scope.outer is None:
            return value
        return scope.passed_in(self._carried(value, home, scope.outer, name), name, self.draft)

    def _output(self, selector: Selector, reader: str, level: str | None) -> tuple[Value, Scope] | None:
        if len(selector) < 2:
            self.differs("One of its variables is not set, and is empty here.")
            return None
        flow, (source_id, name) = self.draft.flow, selector[:2]
        source, made = flow.blocks.get(source_id), self.draft.converted.get(source_id)
        value = made and made.outputs.get(name)
        is_of_failure = bool(source and name in _OF_A_FAILURE and source.data.raw.get("error_strategy"))
        if made and made.key and made.gives_anything and not value:
            value = Value(access(made.key, name), nullable=True)
        while source and level and level != source.parent and level != source_id:
            reader, level = level, flow.blocks[level].parent
        if source and made and value and level == source_id:
            return value, made.scope
        paths = self.draft.paths[level]
        if not source or not made or not (value or is_of_failure) or source.parent != level:
            shown = f"{source.title or source.type}.{name}" if source else ".".join(selector)
            self.differs(f"It reads {shown}, which has no value here, and so is empty.")
            return None
        if not paths.is_before(source_id, reader) and paths.can_run(reader):
            self.differs(f"It reads {self.draft.ids[source_id]}, which is not wired before it, and so is empty.")
            return None
        if is_of_failure or not value:
            return self._failure(name, made), made.scope
        if paths.can_run(reader) and paths.may_lose(source_id, reader):
            self._keep_in_sight(source, reader)
        is_sure = paths.has_ended(source_id, reader) or not paths.can_run(reader)
        return value if is_sure else value.only_if(self._has_succeeded(source, made)), made.scope

    def _failure(self, name: str, made: Converted) -> Value:
        self.differs_everywhere("The messages and types of errors are Stepwire's own.")
        present = f"error is defined and error.node in {literal(made.nodes)}"
        return Value(_OF_A_FAILURE[name], "string", present=present)

    def _keep_in_sight(self, source: Block, reader: str) -> None:
        """Dify keeps all values in one pool. Here a node sees only what the branches that arrive at it have written."""
        paths = self.draft.paths[source.parent]
        if paths.runs_whenever(reader, source.id):
            paths.add_links(source.id, reader)
        else:
            name = self.draft.ids[source.id]
            self.differs(f"It sees {name} only if the branch of that node arrives here. Dify saw it in any case.")

    def _has_succeeded(self, source: Block, made: Converted) -> str | None:
        """Within a loop, a key that is set may be left over from an earlier round."""
        is_set = f"{made.key} is defined" if made.key else None
        repeats = source.parent in self.draft.drawn_loops
        return all_of([is_set, self._has_run(source)]) if repeats else is_set

    def _has_run(self, source: Block) -> str | None:
        """A test of the choices that lead to the block in this round. None if every round has it."""
        paths = self.draft.paths[source.parent]
        tests: dict[str, str | None] = {}
        for block in (BEGIN, *(one for one in paths.order if paths.is_before(one, source.id)), source.id):
            links = [] if paths.has_ended(block, END) else paths.incoming[block]
            ways = [all_of([tests[one], self._took(one, handle, source.parent)]) for one, handle, _ in links]
            tests[block] = any_of(filter(None, ways)) if ways and all(ways) else None
        return tests[source.id]

    def _took(self, block: str, handle: str, level: str | None) -> str | None:
        if len(self.draft.paths[level].handles[block]) == 1:
            return None
        made = self.draft.converted[block]
        if handle in (NEXT, FAILED):
            return f"{made.key} is {'defined' if handle == NEXT else 'undefined'}"
        exits = made.exits[handle]
        return any_of(
            f"({made.choice or node} if {node} is defined else 'error') == {literal(port)}" for node, port in exits
        )
