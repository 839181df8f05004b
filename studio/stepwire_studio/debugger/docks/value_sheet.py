"""A page that also shows a run's values: text, Markdown, tables, files and the results of a search."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from stepwire.debug.sources import Source, Sources
from stepwire.errors import counted
from stepwire.services.search.citations import Citation
from stepwire.values import Json
from stepwire.values.files import FileValue, files_in, is_file, size_text
from stepwire_studio.debugger import wording
from stepwire_studio.debugger.viewers.file_viewer import save_as, show_file
from stepwire_studio.debugger.viewers.formats import Format, columns_of, richer_format
from stepwire_studio.debugger.viewers.value_viewer import show_value
from stepwire_studio.richtext import Page, Span, aside, link, write_markdown
from stepwire_studio.richtext.markdown import Resolve

if TYPE_CHECKING:
    from stepwire.journal.warnings import RunWarning
    from stepwire_studio.debugger.hub import Hub

_MOST_ROWS, _MOST_FILES, _MOST_PREVIEWS, _MOST_HITS = 20, 12, 4, 10
_NARROWEST_COLUMN = 72
_CITATION = re.compile(r"\[(?:[^\]\\\n]|\\.){1,300}\]\(([^\s()]{1,600})\)")


class ValueSheet(Page):
    reformatted = Signal()
    """The user has chosen another format, so the owner should write the sheet again."""

    def __init__(self, name: str, hub: Hub, formats: Iterable[Format] | None = None) -> None:
        """Values are shown in the given `formats` wherever they can be. Without any, the user chooses."""
        super().__init__(name)
        self._hub, self._user_chooses = hub, formats is None
        self.formats = set(formats or ())
        self.sources: Sources | None = None
        """What the citations that are written next may open."""
        self.followed.connect(hub.attempt)
        hub.previews.ready.connect(self.supply_picture)

    def value(self, title: str, value: Json, most: int = 3000, mono: bool = False, exact: bool = False) -> None:
        """As much of a value as reads well in place, with a link to the rest. An `exact` one is never formatted."""
        part, whole = wording.pruned(value, most)
        richer = None if exact or mono else richer_format(value)
        shown = richer if richer in self.formats else Format.TEXT
        items = value if isinstance(value, list) else [value]
        if items and all(map(is_file, items[:_MOST_FILES])):
            self.files(items[:_MOST_FILES])
            whole = len(items) <= _MOST_FILES
        elif richer and _are_hits(value):
            self._hits(value)
            richer, shown, whole = None, Format.TABLE, False
        elif shown is Format.MARKDOWN:
            write_markdown(self, part if whole else part[: most - 1] + "…", self._opener)
        elif shown is Format.TABLE:
            whole = self._rows(value)
        else:
            whole = self._plain(part, most // 75, mono) and whole
            self.files(list(islice(files_in(part), _MOST_FILES)))
        offers = []
        if not whole:
            everything = partial(show_value, self, title, value, shown, self._opener)
            offers.append(link("Show all", everything, small=True))
        if richer and self._user_chooses:
            other = {Format.MARKDOWN: "Markdown", Format.TABLE: "a table"}[richer] if shown is Format.TEXT else "text"
            offers.append(link(f"Show as {other}", partial(self._toggle, richer), small=True))
        if offers:
            self.say(*spaced(offers), above=4)

    def titled(self, title: str, value: Json, tone: str = "", mono: bool = False) -> None:
        """A value on a card, in a section of its own."""
        self.section(title)
        with self.card(tone):
            self.value(title, value, mono=mono)

    def files(self, files: Sequence[FileValue]) -> None:
        for number, file in enumerate(files):
            source = Source(file)
            show = partial(show_file, self, source)
            if number < _MOST_PREVIEWS and source.has_pictures:
                self.picture(file["sha256"], self._hub.previews.of(file), show)
            save = link("Save\xa0As…", partial(save_and_tell, self._hub, source), small=True)
            size = aside(f"  {size_text(file['size'])}   ".replace(" ", "\xa0", 3))
            self.say(link(source.name, show, strong=True), size, save, above=4)

    def warnings(self, warnings: Sequence[RunWarning]) -> None:
        for warning in warnings[:_MOST_HITS]:
            with self.card("warning"):
                self.say(Span(wording.one_line(warning.text, 600), "warning"))
                for one in warning.unread[:_MOST_HITS]:
                    if one["why"] not in warning.text:
                        said = one["why"] if one["path"] in one["why"] else f"{one['path']}: {one['why']}"
                        self.say(aside(wording.one_line(said, 400), "text"), above=4)
                if len(warning.unread) > _MOST_HITS:
                    everything = partial(show_value, self, "Files not searched", warning.unread, Format.TABLE)
                    self.say(link(f"Show all {len(warning.unread):,}", everything, small=True), above=4)

    @property
    def _opener(self) -> Resolve:
        return citation_opener(self._hub, self.sources)

    def _toggle(self, chosen: Format) -> None:
        self.formats ^= {chosen}
        self.reformatted.emit()

    def _plain(self, part: Json, most_lines: int, mono: bool) -> bool:
        """Gives whether all its lines fit, as `_rows` does."""
        from stepwire.journal.diff import readable

        lines = readable(wording.with_files_named(part)).rstrip("\n").split("\n")
        span = Span("\n".join(lines[:most_lines]) or "(empty)", mono=mono or not isinstance(part, str))
        self.say(*self._with_citations(span))
        return len(lines) <= most_lines

    def _with_citations(self, span: Span) -> Iterator[Span]:
        done = 0
        for found in _CITATION.finditer(span.text):
            if follow := self._opener(found[1]):
                yield span._replace(text=span.text[done : found.start()])
                yield span._replace(text=found[0], color="link", link=follow)
                done = found.end()
        yield span._replace(text=span.text[done:])

    def _rows(self, rows: list[Json]) -> bool:
        every = columns_of(rows)
        names = every[: max(self.width() - 60, 280) // _NARROWEST_COLUMN]
        cells = [[wording.cell(row, name, 60) for name in names] for row in rows[:_MOST_ROWS]]
        head = [wording.one_line(name, 30) for name in names]
        self.table([[[Span(text, small=True)] for text in row] for row in (head, *cells)])
        fits = len(rows) <= _MOST_ROWS and names == every
        if not fits:
            self.say(aside(f"Of {counted(len(rows), 'row')} and {counted(len(every), 'column')}."), above=4)
        return fits and not any("…" in text for row in cells for text in row)

    def _hits(self, hits: list[Json]) -> None:
        for number, hit in enumerate(hits[:_MOST_HITS]):
            unit = "page" if hit.get("page") else "line"
            place = wording.one_line(hit["path"]) + (f", {unit} {hit[unit]}" if hit.get(unit) else "")
            source = self.sources and self.sources.find(Citation(hit["path"], hit.get("page"), hit.get("line")))
            name = link(place, partial(show_file, self, source), strong=True) if source else Span(place, strong=True)
            self.say(
                name,
                aside(f"   {hit['score']:.2f}" if isinstance(hit.get("score"), float) else ""),
                above=9 if number else 2,
            )
            self.say(Span(wording.one_line(hit["text"], 240), small=True))


def spaced(links: Iterable[Span]) -> list[Span]:
    return [part for one in links for part in (one, Span("    "))][:-1]


def citation_opener(hub: Hub, sources: Sources | None) -> Resolve:
    """Gives, for a link's address, what opens the place that it cites."""

    def opener(address: str) -> Callable[[], object] | None:
        source = sources and sources.find_linked(address)
        return partial(hub.attempt, partial(show_file, hub.window, source)) if source else None

    return opener


async def save_and_tell(hub: Hub, source: Source) -> None:
    if path := await save_as(hub.window, source):
        hub.window.notify(f"Saved {path}.", "success")


def _are_hits(rows: Json) -> bool:
    """Whether they have the shape of the results of a search of files."""

    def is_hit(row: Json) -> bool:
        match row:
            case {"path": str(), "text": str()}:
                places = [row[unit] for unit in ("page", "line") if row.get(unit) is not None]
                return bool(places) and all(type(place) is int and place > 0 for place in places)
        return False

    return isinstance(rows, list) and all(map(is_hit, rows[:_MOST_HITS]))
