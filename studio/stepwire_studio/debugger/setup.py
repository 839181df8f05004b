"""What the user keeps for one graph outside its file: breakpoints, pins, consents, watches, inputs, conversation."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from stepwire import home
from stepwire.debug.breakpoints import Breakpoint, Stops
from stepwire.debug.consent import Consent
from stepwire.engine.spec import new_run_id
from stepwire.errors import StorageError
from stepwire.graph.editing.references import renaming
from stepwire.values import Json, digest
from stepwire.values.updates import EditError


class _Stored(BaseModel, defer_build=True):
    format: int = 1


class Setup(_Stored):
    breakpoints: list[Breakpoint] = []
    failures: Literal["never", "unhandled", "all"] = "never"
    pins: dict[str, Json] = {}
    consents: list[Consent] = []
    watches: list[str] = []
    inputs: dict[str, Json] = {}
    conversation: str | None = None
    """None until one has been looked up or begun."""
    remembers: bool = False
    """Whether the graph, when it last ran, kept anything in a conversation."""

    @property
    def stops(self) -> Stops:
        return Stops(breakpoints=tuple(self.breakpoints), failures=self.failures)

    def at_node(self, address: str) -> list[Breakpoint]:
        return [point for point in self.breakpoints if point.at == address and point.when != "change"]

    def dots(self) -> dict[str, str]:
        """How each node's dot is drawn. Of several breakpoints, the one that stops most often decides."""
        styles = ("disabled", "log", "conditional", "plain")
        dots: dict[str, str] = {}
        for point in self.breakpoints:
            if point.when != "change":
                rank = 0 if not point.enabled else 1 if point.log else 2 if point.condition or point.hits > 1 else 3
                dots[point.at] = max(styles[rank], dots.get(point.at, styles[0]), key=styles.index)
        return dots

    def rename(self, old: str, new: str) -> None:
        # A watchpoint follows a node into or out of a subgraph, but takes its name from the key.
        in_place = old.rpartition("/")[0] == new.rpartition("/")[0]
        self.breakpoints = [
            point
            if in_place and (point.when, point.at) == ("change", old)
            else point.model_copy(update={"at": moved(point.at, old, new)})
            for point in self.breakpoints
        ]
        self.pins = {moved(address, old, new): value for address, value in self.pins.items()}
        self.consents = [Consent(at=moved(one.at, old, new), call=one.call) for one in self.consents]

    def rename_key(self, old: str, new: str) -> None:
        scope, _, key = old.rpartition("/")

        def rewritten(text: str, kind: str = "expression") -> str:
            with suppress(EditError):
                return renaming({key: new.rpartition("/")[2]})(text, kind)
            return text

        def followed(point: Breakpoint) -> Breakpoint:
            texts = {"condition": rewritten(point.condition), "log": rewritten(point.log, "value")}
            return point.model_copy(update=texts | ({"at": new} if (point.when, point.at) == ("change", old) else {}))

        self.breakpoints = [
            followed(point) if point.at.rpartition("/")[0] == scope else point for point in self.breakpoints
        ]
        if not scope:
            self.watches = [rewritten(watch) for watch in self.watches]
            self.inputs = {new if name == old else name: value for name, value in self.inputs.items()}


def new_conversation_id() -> str:
    return f"studio-{new_run_id()}"


def moved(address: str, old: str, new: str) -> str:
    """The address once the node at `old`, which may be a subgraph around it, is at `new`."""
    return new + address[len(old) :] if address == old or address.startswith(f"{old}/") else address


def _file(graph: Path) -> Path:
    return home.data_folder() / "debugging" / f"{digest(str(graph))}.json"


def load_setup(graph: Path) -> Setup:
    # A setup stored by 0.1.0 goes by the path as it was typed.
    file = found_at if (found_at := _file(graph.resolve())).exists() else _file(graph)
    with suppress(OSError, ValidationError):
        content = file.read_bytes()
        if (found := _Stored.model_validate_json(content).format) > 1:
            raise StorageError(f"{file} has format {found}, from a newer Stepwire. Its breakpoints are not used.")
        return Setup.model_validate_json(content)
    return Setup()


def save_setup(graph: Path, setup: Setup) -> None:
    file = home.private_file(_file(graph.resolve()))
    try:
        home.write_atomically(file, setup.model_dump_json().encode(), private=True)
    except OSError as error:
        raise StorageError(f"Cannot keep the breakpoints in {file}: {error.strerror}.") from None
