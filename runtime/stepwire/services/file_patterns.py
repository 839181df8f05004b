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
    parts = [part for part in map(str.strip, re.split("[,;]", whole)) if part]
    included = [part for part in parts if not part.startswith("!")] or ["*"]
    wanted = _any_of([*included, whole])  # A name may hold a comma.
    unwanted = _any_of(part[1:].strip() for part in parts if part.startswith("!"))
    return lambda path: bool(wanted.match(folded := path.casefold())) and not unwanted.match(folded)


def _any_of(parts: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(regex for part in parts for regex in _regexes(part)) or "(?!)")


def _regexes(part: str) -> list[str]:
    name = part.removeprefix("./").strip("/")
    if name in ("", "."):
        return [".*"]
    glob = f"*{name}" if name.startswith(".") else name
    return [translate(glob), translate(f"*/{glob}"), re.escape(f"{name}/")]
