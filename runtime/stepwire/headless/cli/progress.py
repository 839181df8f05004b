"""A run's progress on a terminal. A run that ends within a moment shows none, and never loads rich."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Self

from stepwire.engine.events import CallEnded, CallStarted, Event, Progress, StepEnded, Token
from stepwire.errors import counted, duration
from stepwire.headless import console
from stepwire.headless.cli import interrupts
from stepwire.values import brief
from stepwire.values.requests import CallKind

if TYPE_CHECKING:
    from rich.live import Live
    from rich.text import Text

_FRAME_SECONDS = 0.08
_MOST_ROWS = 8
_STREAMED_LINES = 10
_STREAMED_CHARACTERS = 2_000
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


@dataclass(slots=True)
class _Working:
    since: float
    seconds: float = 0.0
    doing: str = ""
    call: str = ""
    """What to show when there is no progress to tell of."""
    streamed: str = ""
    reasoning: bool = False
    reused: bool = False


class LiveView:
    """Steps that wait on a call stand at the bottom, with the tail of any reply. Those that end scroll up."""

    def __init__(self, keeps_steps: bool) -> None:
        self._keeps_steps = keeps_steps
        self._working: dict[str, _Working] = {}
        self._ended: deque[tuple[StepEnded, _Working | None]] = deque(maxlen=_MOST_ROWS)
        self._unshown = self._steps = 0
        self._live: Live | None = None
        self._stack = ExitStack()

    def __enter__(self) -> Self:
        self._stack.enter_context(interrupts.if_cut_short(self._hide))
        self._schedule()
        return self

    def __exit__(self, *_: object) -> None:
        self._timer.cancel()
        self._hide()
        self._stack.close()

    @contextmanager
    def paused(self) -> Iterator[None]:
        self._timer.cancel()
        self._hide()
        yield
        self._schedule()

    def add(self, event: Event) -> None:
        if isinstance(event, StepEnded):
            self._steps += 1
            working = self._working.pop(event.step, None)
            if self._keeps_steps and (working or event.error):
                self._ended.append((event, working))
                self._unshown += 1
        elif isinstance(event, CallStarted) and event.kind != CallKind.DESCRIBE:
            doing = event.request.get("tool") if event.kind == CallKind.TOOL else None
            begun = self._working.setdefault(event.step, _Working(time.monotonic()))
            begun.doing = begun.call = doing or event.kind
        elif isinstance(event, CallEnded) and (working := self._working.get(event.step)):
            working.seconds, working.reused = time.monotonic() - working.since, event.answer.source == "reused"
        elif isinstance(event, Token) and (working := self._working.get(event.step)):
            goes_on = event.text and event.reasoning == working.reasoning
            working.streamed = ((working.streamed if goes_on else "") + event.text)[-_STREAMED_CHARACTERS:]
            working.doing, working.reasoning = CallKind.MODEL, event.reasoning
        elif isinstance(event, Progress):
            filled = 20 * event.done // event.total if event.total else 0
            bar = f" {'█' * filled}{'░' * (20 - filled)} {event.done / event.total:.0%}" if event.total else ""
            waiting = self._working.setdefault(event.step, _Working(time.monotonic()))
            waiting.doing = event.text + bar or waiting.call

    def _schedule(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_FRAME_SECONDS, self._draw)

    def _draw(self) -> None:
        from rich.console import Console, Group
        from rich.live import Live

        if self._live is None:
            screen = Console(file=console.err)
            self._live = Live(
                console=screen, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
        self._live.update(Group(*self._rows(self._live)))
        self._scroll(self._live)
        self._live.refresh()
        self._schedule()

    def _hide(self) -> None:
        if live := self._live:
            self._live = None
            live.update("")
            self._scroll(live)
            live.stop()

    def _scroll(self, live: Live) -> None:
        if self._unshown > len(self._ended):
            live.console.print(_line((f"  … {self._unshown - len(self._ended):,} more steps", "dim")))
        for ended, working in self._ended:
            mark = {"finished": ("✓", "green"), "failed": ("✗", "red")}.get(ended.status, ("–", "dim"))
            took = "" if not working else "reused" if working.reused else duration(working.seconds)
            outcome = (
                ended.error["message"] if ended.error else "" if ended.result is None else brief(ended.result, 200)
            )
            live.console.print(
                _line(mark, (ended.step, ""), (took, "cyan"), (outcome, "dim")), no_wrap=True, overflow="ellipsis"
            )
        self._ended.clear()
        self._unshown = 0

    def _rows(self, live: Live) -> Iterator[Text]:
        from rich.text import Text

        now, screen = time.monotonic(), live.console
        spinner = _SPINNER[int(now / _FRAME_SECONDS) % len(_SPINNER)], "cyan"
        shown = list(islice(self._working.items(), _MOST_ROWS))
        room = max(1, min(_STREAMED_LINES, screen.height - _MOST_ROWS - 2) // max(1, len(shown)))
        for step, working in shown:
            yield _line(spinner, (step, "bold"), (working.doing, ""), (f"{now - working.since:.0f} s", "dim"))
            if working.streamed:
                text = Text(console.safe(working.streamed), "dim italic" if working.reasoning else "")
                yield from (Text("  ") + line for line in list(text.wrap(screen, max(10, screen.width - 2)))[-room:])
        if len(self._working) > len(shown):
            yield _line((f"  and {len(self._working) - len(shown):,} more", "dim"))
        if not shown:
            yield _line(spinner, (counted(self._steps, "step"), "dim"))


def _line(*parts: tuple[str, str]) -> Text:
    """Text objects are never read as markup."""
    from rich.text import Text

    pieces = (Text(console.one_line(text, 300), style) for text, style in parts if text)
    return Text(" ", no_wrap=True, overflow="ellipsis").join(pieces)
