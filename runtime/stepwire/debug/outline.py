"""The rows of a run's tree that are listed, given which are open and what is searched for.

Terms:
    match  A row that the filter accepts. It is listed, and can be opened to see all that is in it.
    lead   A row with a match somewhere inside. It is open, and lists only its matches and leads.

`rows` is always sorted by path, so a row is found, added or taken out by bisection. New rows of the tree are taken in
by `catch_up`, a limited number at a time. Filtering and opening everything just begin that again from the first row, so
neither holds a window up, however long the run.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable, Iterator

from stepwire.debug.run_tree import Group, Row, RunTree, by_path


class Outline:
    def __init__(self, tree: RunTree, opens_round: Callable[[Group], bool] = lambda _: False) -> None:
        self.tree, self._opens_round = tree, opens_round
        self.rows: list[Row] = []
        self._accepts: Callable[[Row], bool] | None = None
        self._all_open: bool | None = None
        self._chosen: dict[int, bool] = {}
        """By number, whether a row was opened or closed."""
        self._revealed: list[Row] = []
        """Opened by `reveal` alone, and to be closed by the next."""
        self._matches: set[int] = set()
        self._leads: set[int] = set()
        self._undecided: list[Row] = []
        """Steps that had not ended when the filter saw them, and may match once they have."""
        self._taken = 0

    @property
    def is_behind(self) -> bool:
        return self._taken < len(self.tree.rows)

    @property
    def match_count(self) -> int:
        return len(self._matches)

    def is_match(self, row: Row) -> bool:
        return row.number in self._matches

    def is_open(self, row: Row) -> bool:
        """At first, loops, the outermost rows and the rounds that `opens_round` picks are."""
        if (chosen := self._chosen.get(number := row.path[-1])) is not None:
            return chosen
        if self._accepts:
            return number in self._leads
        if self._all_open is not None:
            return self._all_open
        return len(row.path) == 1 or (isinstance(row, Group) and (not row.round or self._opens_round(row)))

    def place_of(self, row: Row) -> int | None:
        place = bisect_left(self.rows, row.path, key=by_path)
        return place if place < len(self.rows) and self.rows[place] is row else None

    def nearest(self, row: Row) -> Row | None:
        """The row if it is listed, or else the innermost listed row that it is in."""
        return next((one for one in reversed(self.tree.lineage(row)) if self.place_of(one) is not None), None)

    def filter(self, accepts: Callable[[Row], bool] | None) -> None:
        self._accepts = accepts
        self._begin_again()

    def open_all(self, is_open: bool) -> None:
        self._all_open = is_open
        self._begin_again()

    def set_open(self, row: Row, is_open: bool) -> None:
        self._chosen[row.number] = is_open
        if (place := self.place_of(row)) is not None:
            end = bisect_left(self.rows, (*row.path[:-1], row.number + 1), key=by_path)
            self.rows[place + 1 : end] = self._inside(row)

    def reveal(self, row: Row) -> None:
        """Open the rows around this one, and close again those that were opened only for an earlier one."""
        around = self.tree.lineage(row)[:-1]
        for earlier in self._revealed:
            if earlier not in around:
                self.set_open(earlier, False)
        self._revealed = [one for one in around if one in self._revealed or not self.is_open(one)]
        for one in self._revealed:
            if not self.is_open(one):
                self.set_open(one, True)

    def keep_revealed(self) -> None:
        """What `reveal` has opened stays open."""
        self._revealed = []

    def catch_up(self, most: int) -> None:
        """Take in up to so many of the tree's new rows."""
        undecided, self._undecided = self._undecided, []
        for row in undecided:
            if row.step.ended is None:
                self._undecided.append(row)
            else:
                self._test(row)
        for row in self.tree.rows[self._taken : self._taken + most]:
            self._taken += 1
            self._test(row)
            self._list(row)

    def _begin_again(self) -> None:
        self.rows, self._taken, self._chosen, self._revealed = [], 0, {}, []
        self._matches, self._leads, self._undecided = set(), set(), []

    def _test(self, row: Row) -> None:
        if not self._accepts:
            return
        if self._accepts(row):
            self._matches.add(row.number)
            self._leads.update(row.path[:-1])
            for one in self.tree.lineage(row):
                self._list(one)
        elif row.step.ended is None and not isinstance(row, Group):
            self._undecided.append(row)

    def _list(self, row: Row) -> None:
        parent = self.tree.parent(row)
        if not self._admits(parent, row) or (parent and not self.is_open(parent)):
            return
        rows = self.rows
        place = len(rows) if not rows or rows[-1].path < row.path else bisect_left(rows, row.path, key=by_path)
        # The parent is listed if the row before this place is the parent, or is inside it.
        if parent and not (place and rows[place - 1].path[: len(parent.path)] == parent.path):
            return
        if place == len(rows) or rows[place] is not row:
            rows.insert(place, row)

    def _admits(self, parent: Row | None, row: Row) -> bool:
        if not self._accepts or (parent and parent.number not in self._leads):
            return True
        return row.number in self._matches or row.number in self._leads

    def _inside(self, row: Row) -> Iterator[Row]:
        for child in (row.children or ()) if self.is_open(row) else ():
            if child.path[-1] < self._taken and self._admits(row, child):
                yield child
                if child.children:
                    yield from self._inside(child)
