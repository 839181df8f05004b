"""Finding the JSON in what a model wrote.

Only slips that have one reading are mended: single quotes, bare keys, comments, Python's constants, a comma too many or
too few, and missing brackets at the end. No text or number ever changes. Anything else goes back to the model.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pydantic_core import from_json

from stepwire.values import Json

_FENCE = re.compile(r"\A```\w*\n|\n```\Z")
_OPENING = re.compile(r"[{\[]")
_STRING = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]|\\.)*+"?|[{}\[\]]', re.DOTALL)
_TOKEN = re.compile(
    rf"(?P<space>\s+|(?://|#)[^\n]*|/\*.*?\*/|```\s*\Z)|(?P<string>{_STRING})|(?P<word>[\w.+-]+)|(?P<sign>[{{}}\[\],:])",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)", re.DOTALL)
_MEANINGS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "\\": "\\", "/": "/", '"': '"', "'": "'"}
_LIKE_LATEX = re.compile(r"\\[bfrt][a-z]")
_LATEX = re.compile(
    r"(?<!\\)(?:\\\\)*+\\(?:times|theta|tilde|triangle|t?frac|forall|nabla|notin|beta|binom|boxed|bullet|rho|right"
    r"|rightarrow|rangle|rfloor|rceil|(?:text(?:bf|it|rm)?|begin|bar)(?=\{))(?![a-zA-Z])"
)
"""Commands whose first letter makes a valid escape. To JSON, `\\times` is a tab and "imes", which no one means."""
_CONSTANTS = {"True": "true", "False": "false", "None": "null"}
_CLOSING = {"{": "}", "[": "]"}
_MOST_READINGS = 50


def readings(text: str) -> list[Json]:
    """The JSON values in a reply: the whole of it, or else what stands in brackets among its prose, mended."""
    with suppress(ValueError):
        return [as_written(_FENCE.sub("", text))]
    values = []
    for part in islice(_bracketed(text), _MOST_READINGS):
        try:
            values.append(as_written(part))
        except ValueError:
            with suppress(ValueError):
                if value := from_json(_mended(part), allow_inf_nan=False):
                    values.append(value)
    return values


def as_written(text: str) -> Json:
    """JSON that needs no mending. Raises ValueError for any other, and for one whose LaTeX would lose its letters."""
    if _LATEX.search(text):
        raise ValueError("its backslashes have two readings")
    return from_json(text, allow_inf_nan=False)


def backslash_advice(text: str) -> str:
    """A sentence for a model whose JSON could not be read, if it may help."""
    return r" Inside a JSON text, write each backslash as \\." if "\\" in text else ""


def _bracketed(text: str) -> Iterator[str]:
    end = 0
    while opening := _OPENING.search(text, end):
        depth, end = 0, len(text)
        for token in _STRING_OR_BRACKET.finditer(text, opening.start()):
            depth += (token[0] in "{[") - (token[0] in "}]")
            if not depth:
                end = token.end()
                break
        yield text[opening.start() : end]


def _mended(text: str) -> str:
    """As strict JSON, if its slips are those that can be mended. May raise ValueError."""
    written = [""]
    unclosed: list[str] = []
    for kind, token, begins_line in _tokens(text):
        if token == ":" and written[-1].isidentifier():
            written[-1] = f'"{written[-1]}"'
        elif token in ("}", "]"):
            del unclosed[-1:]
            if written[-1] == ",":
                written.pop()
        elif token not in (",", ":") and begins_line and written[-1] not in ("", "{", "[", ",", ":"):
            written.append(",")
        if token in _CLOSING:
            unclosed.append(_CLOSING[token])
        written.append(json.dumps(_text_of(token)) if kind == "string" else token)
    if unclosed and written[-1] in ("{", "[", ","):
        raise ValueError("it breaks off")
    return " ".join([*(_CONSTANTS.get(token, token) for token in written), *reversed(unclosed)])


def _tokens(text: str) -> Iterator[tuple[str | None, str, bool]]:
    """Each with its kind, and whether it begins a line."""
    end, begins_line = 0, False
    while end < len(text):
        if not (token := _TOKEN.match(text, end)):
            raise ValueError("it holds what is no JSON")
        end = token.end()
        if token.lastgroup == "space":
            begins_line |= "\n" in token[0]
        else:
            yield token.lastgroup, token[0], begins_line
            begins_line = False


def _text_of(quoted: str) -> str:
    r"""A backslash that escapes nothing, as in `\d`, is itself. Beside one, `\n` or `\\` may be meant either way."""
    inner = quoted[1:-1]
    escapes = set(_ESCAPE.findall(inner))
    if stray := {one for one in escapes if len(one) == 1 and one not in _MEANINGS}:
        if escapes != stray:
            raise ValueError("its backslashes have two readings")
        return inner
    if _LIKE_LATEX.search(inner.replace("\\\\", "")) or _LATEX.search(inner):
        raise ValueError("its backslashes have two readings")
    return _ESCAPE.sub(lambda found: _MEANINGS.get(found[1]) or chr(int(found[1][1:], 16)), inner)
