"""What `batch` and `eval` share: a progress bar, and a file of results."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stepwire.errors import Failure, StorageError, UsageError
from stepwire.headless import console
from stepwire.headless.cli import interrupts
from stepwire.services import documents
from stepwire.tables import as_csv
from stepwire.values import Json

_NOT_WRITTEN = (".xls", ".xlsm", ".xlsb", ".ods", ".numbers", ".tsv")


@contextmanager
def progress_bar(total: int, *, shown: bool) -> Iterator[Callable[[int, str], None]]:
    """Gives a function that takes the number done and a text. There is a bar only on a terminal."""
    if not shown or not console.err.isatty():
        yield lambda done, text: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}"
    screen = Console(file=console.err)
    bar = Progress(*columns, console=screen, transient=True, redirect_stdout=False, redirect_stderr=False)
    with bar, interrupts.if_cut_short(bar.stop):
        task = bar.add_task("", total=total)
        yield lambda done, text: bar.update(task, completed=done, description=text)


def check_table_file(output: Path) -> None:
    if output.suffix.lower() in _NOT_WRITTEN:
        raise UsageError(f"Cannot write {output}: results are written as .csv, .xlsx or .jsonl.")


def writable(output: Path, read: Iterable[Path]) -> Path:
    """Its whole path, since a tool may change the current folder. `read` are the files that the command reads."""
    if output.resolve() in (path.resolve() for path in read):
        raise UsageError(f"The results would overwrite {output}. Choose another file.")
    if output.is_dir() or not output.absolute().parent.is_dir():
        raise UsageError(f"Cannot write {output}: it should be a file in a folder that exists.")
    return output.absolute()


def table_bytes(
    output: Path, table: Callable[[], list[list[Json]]], objects: Iterable[Json], again: str = "run it again, and"
) -> bytes:
    """The table as CSV or a workbook, or else the objects as JSON Lines. `again` says how to get the results back."""
    if output.suffix.lower() == ".csv":
        return as_csv(table())
    if output.suffix.lower() != ".xlsx":
        return "".join(console.json_line(one) + "\n" for one in objects).encode()
    try:
        return documents.as_workbook(table())
    except Failure as failure:
        remedy = f"The results are kept: {again} write them as .csv or .jsonl."
        raise StorageError(f"Cannot write {output}: {failure.message} {remedy}") from None
