"""Which files a pattern such as `*.pdf, *.jpg, !old` picks, for the file tools and for folder triggers alike."""

import re
from collections.abc import Callable, Iterable
from fnmatch import translate
from functools import lru_cache

LITTER = re.compile(r"^(\.|~\$)|^(thumbs\.db|desktop\.ini|@eadir|__macosx)$", re.IGNORECASE)
"""Hidden names, and those that a system or Office leaves beside a person's documents."""


@lru_cache(maxsize=256)
def picker(pattern: str) -> Callable[[str], bool]:
    """A test of a relative path with / between its parts. Capitals make no difference.

    Commas or semicolons divide the pattern. A part names a folder, or files at any depth. `!` in front leaves them out.
    """
    whole = pattern.casefold().replace("\\", "/").replace("**/", "*")
    included, excluded = _parts(whole)
    wanted, unwanted = _any_of([*included, whole]), _any_of(excluded)  # The whole, since a name may hold a comma.
    return lambda path: bool(wanted.match(folded := path.casefold())) and not unwanted.match(folded)


def names_files(pattern: str) -> bool:
    """False for one that picks whatever is there, or all but some."""
    return all(re.search(r"\w", part) for part in _parts(pattern)[0])


def _parts(pattern: str) -> tuple[list[str], list[str]]:
    parts = [part for part in map(str.strip, re.split("[,;]", pattern)) if part]
    included = [part for part in parts if not part.startswith("!")]
    return included or ["*"], [part[1:].strip() for part in parts if part.startswith("!")]


def _any_of(parts: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(regex for part in parts for regex in _regexes(part)) or "(?!)")


def _regexes(part: str) -> list[str]:
    name = part.removeprefix("./").strip("/")
    if name in ("", "."):
        return [".*"]
    glob = f"*{name}" if name.startswith(".") else name
    return [translate(glob), translate(f"*/{glob}"), re.escape(f"{name}/")]
