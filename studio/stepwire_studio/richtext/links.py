"""Links in text from outside: which may be opened, and how each shows where it leads."""

from collections.abc import Callable, Iterator, Sequence
from urllib.parse import unquote

from PySide6.QtCore import QUrl

from stepwire.markdown import bare_links
from stepwire_studio.richtext.spans import Span

_LONGEST_PATH = 28


def safe_url(address: str) -> QUrl | None:
    """A web or mail address. One with a user's name is refused, as that can pass for its host."""
    url = QUrl(address)
    if not url.isValid():
        return None
    if url.scheme() == "mailto":
        return QUrl(address.partition("?")[0])  # Some mail programs attach the files that a query names.
    return url if url.scheme() in ("http", "https") and url.host() and not url.userInfo() else None


def linked(label: Sequence[Span], address: str) -> list[Span]:
    """The label, followed by the address unless it says just that. An unsafe address is only text."""
    said = "".join(span.text for span in label)
    if not (url := safe_url(address)):
        return [*label, Span(f" ({address})", "muted")] if address and said != address else list(label)
    whole = bytes(url.toEncoded().data()).decode()
    spans = [span._replace(color="link", address=whole, tip=whole, link=None) for span in label]
    if said not in (whole, whole.removeprefix("mailto:")):
        spans.append(Span(f" ({_brief(url)})", "muted", small=True, tip=whole))
    return spans


def cited(label: Sequence[Span], address: str, follow: Callable[[], object]) -> list[Span]:
    """A link to a file. The file's name follows, unless the label has it."""
    place = unquote(address)
    spans = [span._replace(color="link", link=follow, address="", tip=place) for span in label]
    name = place.rpartition("#")[0] or place
    is_named = name.rpartition("/")[2] in "".join(span.text for span in label)
    return spans if is_named else [*spans, Span(f" ({name})", "muted", small=True, tip=place)]


def with_bare_links(span: Span) -> Iterator[Span]:
    done = 0
    for start, end in bare_links(span.text):
        address = span.text[start:end]
        yield span._replace(text=span.text[done:start])
        yield from linked([span._replace(text=address)], address)
        done = end
    yield span._replace(text=span.text[done:])


def _brief(url: QUrl) -> str:
    """The host is whole and in ASCII, so that letters which only look like another's show."""
    encoded = QUrl.ComponentFormattingOption.FullyEncoded
    if url.scheme() == "mailto":
        return url.path(encoded)
    path = url.path(encoded).rstrip("/")
    more = "…" if len(path) > _LONGEST_PATH or url.hasQuery() else ""
    return url.host(encoded) + (f":{url.port()}" if url.port() >= 0 else "") + path[:_LONGEST_PATH] + more
