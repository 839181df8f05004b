"""Which blocks of a level have run by the time that another does.

In Dify a block runs once all links into it are settled, if any was taken. A level has no circles. An *outcome* is a
block with one of its handles. Every outcome that has no link is given one to END, so END always runs, and runs last.

Sets of blocks and of outcomes are bit masks.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import reduce
from graphlib import CycleError, TopologicalSorter
from operator import and_, or_

from stepwire.importing.dify.fields import Unsupported
from stepwire.importing.dify.flow import BEGIN, END, FAILED, NEXT, Block, Link, handles_of


class Paths:
    def __init__(self, blocks: list[Block], links: list[Link]) -> None:
        starts = list(dict.fromkeys(link.handle for link in links if link.source == BEGIN))
        self.handles = {BEGIN: starts or [NEXT], **{block.id: handles_of(block) for block in blocks}, END: [NEXT]}
        links = [self._with_known_handle(link) for link in links]
        self.links = list(dict.fromkeys(link for link in links if link.handle in self.handles[link.source]))
        self.stray_links = [link for link in links if link.handle not in self.handles[link.source]]
        self.order = self._in_order()
        """The blocks, each after those that lead to it."""
        self._targets: dict[tuple[str, str], list[str]] = defaultdict(list)
        self.incoming: dict[str, list[Link]] = defaultdict(list)
        """The links that can be taken, by their target."""
        self._follow_links()
        self._bit = {block: 1 << number for number, block in enumerate(self.handles)}
        outcomes = [(block, handle) for block, handles in self.handles.items() for handle in handles]
        self._outcome_bit = {outcome: 1 << number for number, outcome in enumerate(outcomes)}
        self._leads_to: dict[tuple[str, str], int] = {}
        """The blocks that are sure to be reached from an outcome."""
        self._brings: dict[tuple[str, str], int] = {}
        """The outcomes that are sure to follow one, and itself."""
        self._look_ahead()
        self._before, self._taken = {BEGIN: 0}, {BEGIN: 0}
        """For each block: those that lead to it, and the outcomes that are sure whenever it runs."""
        self._behind = {BEGIN: 0}
        """The blocks that lie on every path to a block."""
        self._look_back()

    def can_run(self, block: str) -> bool:
        return block in self._before

    def is_before(self, source: str, reader: str) -> bool:
        return bool(self._before.get(reader, 0) & self._bit[source])

    def has_ended(self, source: str, reader: str, handle: str | None = None) -> bool:
        """Whether the source is sure to have taken this handle when the reader runs; by default, to have succeeded."""
        if not self.is_before(source, reader):
            return False
        if handle is None and FAILED not in self.handles[source] and self._behind[reader] & self._bit[source]:
            return True
        handles = [handle] if handle else [one for one in self.handles[source] if one != FAILED]
        return any(self._taken[reader] & self._outcome_bit.get((source, one), 0) for one in handles)

    def has_ended_by(self, source: str, link: Link) -> bool:
        """Whether the source is sure to have succeeded when the link is taken."""
        return link.handle != FAILED if source == link.source else self.has_ended(source, link.source)

    def exclude_each_other(self, one: str, other: str) -> bool:
        """Whether no run has both."""
        if not self.can_run(one) or not self.can_run(other):
            return True
        both = self._taken[one] | self._taken[other]
        choices = ((block, handles) for block, handles in self.handles.items() if len(handles) > 1)
        return any(sum(bool(both & self._outcome_bit[block, one]) for one in handles) > 1 for block, handles in choices)

    def run_side_by_side(self, one: str, other: str) -> bool:
        in_order = one == other or self.is_before(one, other) or self.is_before(other, one)
        return not in_order and not self.exclude_each_other(one, other) and self._forks_to(one, other)

    def may_lose(self, source: str, reader: str) -> bool:
        """Whether the reader may run by way of another branch, while the source's own branch turns away from it."""
        leads_there = all(
            self._leads_to[source, one] & self._bit[reader] for one in self.handles[source] if one != FAILED
        )
        return not leads_there and not self._behind[reader] & self._bit[source] and self._forks_to(source, reader)

    def runs_whenever(self, reader: str, source: str) -> bool:
        sure = (outcome for outcome, bit in self._outcome_bit.items() if self._taken[source] & bit)
        return any(self._leads_to[outcome] & self._bit[reader] for outcome in sure)

    def add_links(self, source: str, reader: str) -> None:
        """For the wiring alone. They change nothing of what runs, if the reader `runs_whenever` the source does."""
        self.links += [Link(source, handle, reader) for handle in self.handles[source] if handle != FAILED]

    def always_reaches(self, blocks: Iterable[str]) -> bool:
        """Whether every run comes to one of these."""
        reaches = dict.fromkeys(blocks, True) | {END: False}
        for block in reversed([BEGIN, *self.order]):
            ways = (self._targets[block, handle] for handle in self.handles[block])
            reaches.setdefault(block, all(any(reaches[target] for target in targets) for targets in ways))
        return reaches[BEGIN]

    def _forks_to(self, one: str, other: str) -> bool:
        """Whether two branches that run at once lead to the two."""
        ways = [self._before[block] | self._bit[block] for block in (one, other)]
        for targets in (targets for targets in self._targets.values() if len(targets) > 1):
            first, second = ({target for target in targets if way & self._bit[target]} for way in ways)
            if first and second and len(first | second) > 1:
                return True
        return False

    def _with_known_handle(self, link: Link) -> Link:
        """A block that makes no choice takes its links whatever their handles are called."""
        is_plain = NEXT in self.handles[link.source] and link.handle != FAILED
        return link._replace(handle=NEXT) if is_plain else link

    def _in_order(self) -> list[str]:
        sorter = TopologicalSorter(dict.fromkeys(self.handles, ()))
        for link in self.links:
            sorter.add(link.target, link.source)
        try:
            return [block for block in sorter.static_order() if block not in (BEGIN, END)]
        except CycleError:
            raise Unsupported("Its connections run in a circle, which Dify does not allow.") from None

    def _follow_links(self) -> None:
        for link in self.links:
            self._targets[link.source, link.handle].append(link.target)
        for block in (BEGIN, *self.order):
            for handle in self.handles[block]:
                targets = self._targets[block, handle] = self._targets[block, handle] or [END]
                for target in targets if block == BEGIN or self.incoming[block] else ():
                    self.incoming[target].append(Link(block, handle, target))

    def _look_ahead(self) -> None:
        reached, follow = {END: self._bit[END]}, {END: 0}
        for block in reversed([BEGIN, *self.order]):
            outcomes = [(block, handle) for handle in self.handles[block]]
            for outcome in outcomes:
                targets = self._targets[outcome]
                self._leads_to[outcome] = reduce(or_, (reached[target] for target in targets))
                self._brings[outcome] = reduce(or_, (follow[target] for target in targets), self._outcome_bit[outcome])
            reached[block] = self._bit[block] | reduce(and_, (self._leads_to[outcome] for outcome in outcomes))
            follow[block] = reduce(and_, (self._brings[outcome] for outcome in outcomes))

    def _look_back(self) -> None:
        for block in (*self.order, END):
            if links := self.incoming[block]:
                self._before[block] = reduce(or_, (self._before[one] | self._bit[one] for one, _, _ in links))
                self._behind[block] = reduce(and_, (self._behind[one] | self._bit[one] for one, _, _ in links))
                self._taken[block] = reduce(and_, (self._taken[one] | self._brings[one, way] for one, way, _ in links))
