"""Finds keys, tokens and passwords in a text or a JSON value.

A text gives a key away in one of three ways:

- by its shape: many services give their keys a prefix, such as `sk-` or `ghp_`;
- by its syntax: the password in an address, or the word after `Bearer`;
- by its label: the argument, header, variable, query parameter or option that holds it is called `api_key`, say.

An export refuses what is found here, so a false alarm costs something. Templates and placeholders are never keys, and
the vaguer a label is, the more random its value has to look.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache, reduce
from operator import getitem
from typing import NamedTuple, TypeAlias

from stepwire.graph.templates import texts_in
from stepwire.values import Json

Path: TypeAlias = tuple[str | int, ...]


class Span(NamedTuple):
    """Where a key stands in a text, and what it is called there."""

    start: int
    end: int
    label: str


def keys_in_value(value: Json, label: str = "", *, is_sent: bool = False) -> Iterator[tuple[Path, str, Span]]:
    """The keys in any JSON value, each with the path to its text, and that text.

    `is_sent`: the value goes to a tool or a server, so that a label such as `password` is taken at its word.
    """
    for path, text in texts_in(value):
        own_label = _label_at(value, path) if path else label
        spans = (keys_in_text if len(text) > _LONGEST_CACHED else _cached_keys)(text, is_sent)
        if own_label and (whole := _labelled(own_label, text, is_sent)):
            spans = _without_overlaps([*spans, whole])
        yield from ((path, text, span) for span in spans)


def _label_at(value: Json, path: Path) -> str:
    """What the text at this path is called: by its field, or by a neighbour that names it."""
    *outer, last = path
    holder = reduce(getitem, outer, value)
    if isinstance(last, str):  # As in {"name": "X-Api-Key", "value": ...}.
        name = holder.get("name", holder.get("key")) if last == "value" else None
        return name if isinstance(name, str) else last
    list_name = outer[-1] if outer and isinstance(outer[-1], str) else ""
    if list_name == "auth" and len(holder) == 2:  # A user and a password.
        return "password" if last else ""
    before = holder[last - 1] if last and isinstance(holder[last - 1], str) else ""
    is_header_pair = len(holder) == 2 and outer[-2:-1] == ["headers"]
    if is_header_pair or _OPTION.fullmatch(before):
        return before
    return list_name if _looks_random(holder[last]) else ""


def keys_in_text(text: str, is_sent: bool = False) -> list[Span]:
    """The keys in a text of any kind: an address, a prompt, source code or a settings file."""
    spans = [Span(*found.span(found.lastgroup or 0), found.lastgroup or "") for found in _SHAPES.finditer(text)]
    for found in _USER_INFO.finditer(text):
        if found["password"] and (is_sent or not _STAND_IN.fullmatch(found["password"])):
            spans.append(Span(*found.span("password"), "password"))
        elif _looks_random(found["user"]):
            spans.append(Span(*found.span("user"), "token"))
    spans += [Span(*found.span(1), "token") for found in _SCHEME.finditer(text) if _is_credential_word(found)]
    spans += [Span(*found.span(1), "password") for login in _LOGINS for found in login.finditer(text)]
    spans += [
        Span(*found.span(1), "token")
        for part in _ADDRESS_PARTS
        for found in part.finditer(text)
        if _looks_random(found[1])
    ]
    if _CONNECTION_STRING.search(text):
        spans += [Span(*found.span(found.lastindex or 0), "password") for found in _SPACED_PASSWORD.finditer(text)]
    spans += filter(None, map(_assigned, _ASSIGNMENT.finditer(text)))
    return _without_overlaps([span for span in spans if not _PLACEHOLDER.search(text[span.start : span.end])])


def keys_in_prose(text: str) -> list[Span]:
    """As `keys_in_text`, but without the likes of `password: hunter2`, which a manual may give as an example."""

    def is_certain(span: Span) -> bool:
        is_in_address = text[span.end : span.end + 1] == "@"
        return is_in_address or span.label in _SHAPES.groupindex or _looks_random(text[span.start : span.end])

    return list(filter(is_certain, keys_in_text(text)))


_LONGEST_CACHED = 2000
_cached_keys = lru_cache(maxsize=4096)(keys_in_text)  # The studio checks a graph again after every edit.

# Each group is named for the secret that would hold such a key.
_SHAPES = re.compile(
    r"""(?<![\w-])(?:
      (?P<ANTHROPIC_KEY>sk-ant-[\w-]{20,})
    | (?P<API_KEY>(?:sk-|gsk_|xai-|pplx-|tvly-|r8_|ntn_|lin_api_|shpat_|dop_v1_)(?=[\w-]{0,200}\d)
        [\w-]{0,200}?[A-Za-z0-9]{16}[\w-]*)
    | (?P<STRIPE_KEY>(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,})
    | (?P<GITHUB_TOKEN>gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,})
    | (?P<GITLAB_TOKEN>glpat-[\w-]{20,})
    | (?P<SLACK_TOKEN>x(?:ox[abeprs]|app)-\d[\w-]{10,})
    | (?P<AWS_KEY>(?:AKIA|ASIA)[A-Z0-9]{16}\b)
    | (?P<GOOGLE_KEY>AIza[\w-]{30,}|ya29\.[\w-]{30,})
    | (?P<HF_TOKEN>hf_[A-Za-z0-9]{30,})
    | (?P<PACKAGE_TOKEN>npm_[A-Za-z0-9]{30,}|pypi-Ag[\w-]{40,})
    | (?P<SENDGRID_KEY>SG\.[\w-]{16,}\.[\w-]{16,})
    | (?P<TOKEN>eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})
    | (?:bot)?(?P<TELEGRAM_TOKEN>\d{8,10}:AA[\w-]{30,})
    | (?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<WEBHOOK>\w+/[\w/-]{20,})
    | (?:hooks\.zapier\.com/hooks/catch/\d+|hook\.\w+\.make\.com|webhook\.office\.com/webhookb2)/(?P<HOOK>[\w@/-]{6,})
    | (?P<PRIVATE_KEY>-----BEGIN[A-Z ]{0,20}PRIVATE\ KEY-----[\w\s+/=\\:,]{30,}(?:-----END[A-Z ]{1,40}-----)?)
    )""",
    re.VERBOSE | re.ASCII,
)
_USER_INFO = re.compile(
    r"""://(?P<user>(?:\{\{[^{}]{0,200}\}\}|[^\s/:@?#"'{]){0,200})(?::(?P<password>[^\s/?"]{1,500}))?@(?=[\w\[{/])"""
)
_SCHEME = re.compile(r"\b(?:Bearer|Basic|Token) ([\w.~+/=-]{12,})", re.ASCII | re.IGNORECASE)
_LOGINS = (
    re.compile(r"""\bcurl\b.{0,500}? (?:-u|--user) ["']?[\w.@-]+:([^\s"']+)"""),
    re.compile(r"""\w:([^\s:"']{1,200})@(?:tcp|unix)\("""),  # MySQL's address, as Go writes it.
    re.compile(r"""\bjdbc:oracle:\w+:\w+/([^\s@"']{1,200})@"""),
)
_ADDRESS_PARTS = (
    re.compile(r"/([\w=-]{24,500})/(?:mcp|sse)\b"),  # Hosted MCP servers.
    re.compile(r"://[\w.-]+/v\d+/([\w-]{20,500})"),  # An id would come after the name of what it identifies.
    re.compile(r"[?&]code=([\w=%/+-]{40,500})"),  # Azure Functions.
)
"""Places in an address where a random text is a key, though no label says so."""
_SPACED_PASSWORD = re.compile(
    r"""; ?password=([^\s;'"]{1,200} [^\n;'"=]{1,200})(?:;|$)|\w password='([^\n']{3,200})' ?(?:\w+=|$)""", re.I
)
"""In a connection string, a password may hold spaces."""
_OPTION = re.compile(r"--?[A-Za-z][\w-]*")
# A lookahead takes the value, so that a label within it is tried too, as in `--url=https://host?token=...`.
_ASSIGNMENT = re.compile(
    r"""(?<![\w-])(?P<label>[\w-]{0,60}?
      (?:key|token|secret|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|sig(?:nature)?|cookie|credentials?|app_?id|pat|jwt))
    (?:\\?["']\]?)?(?P<sign>(?::\ str)?\ {0,3}[=:]\ {0,3}|\ )(?P<quote>\\?["'])?
    (?=(?P<value>(?(quote)[^\s"'\\]|[^\s"'\\&;,)<>\#`]){3,2000}))""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_CONNECTION_STRING = re.compile(r"\b(?:host|server|dbname|database|data source|uid|user id)=[\w./]+[ ;,:]", re.I)
_PLACEHOLDER = re.compile(
    r"""\{[{%] | \{[\w.\[\]'"()]*(?:\}|$) | ^[<\[(] | ^\$[{(A-Z_][A-Z_}]*$ | ^\$[{(] | ^%[(s] | ^%\w+%$
    | \.\.\. | … | \*\*\*
    | (?i:xxxx | (?<![a-z])(?:your|example|placeholder|redacted|change_?me)(?![a-z]) | example(?:key)?$
      | ^(?:true|false|none|null|yes|off|required|optional|string|empty|unused|dummy|bearer|basic)$)
    | ^[A-Z]+(?:_[A-Z]+)+$""",
    re.VERBOSE,
)
_STAND_IN = re.compile(r"(?:my[_-]?)?(?:api[_-]?)?(?:pass(?:word)?|pwd|secret|token|key)", re.IGNORECASE)
"""An example in a text, but a poor password where it is really sent."""
_LOCATION = re.compile(r"^(?:\.{1,2}|~|[A-Za-z]:)[/\\]|^/[a-z]+/|\.(?:json|pem|key|txt|ya?ml|env|p12)$|^\w+://")
_NOT_SECRET = frozenset({
    "cache", "cancel", "continuation", "cursor", "dedupe", "eos", "foreign", "group", "idempotency", "issue", "next",
    "object", "pad", "page", "pagination", "partition", "primary", "project", "public", "publishable", "routing", "row",
    "s3", "sort", "stop", "sync",
})  # fmt: skip
"""Words that make a `key` or a `token` a harmless one."""
_SECRET_KEYS = ("api", "access", "account", "admin", "app", "auth", "client", "license", "master", "private", "secret")


class _Label(Enum):
    """How surely a label says that its value is a key."""

    PASSWORD = auto()
    """Any value is one, however short or plain."""
    CLEAR = auto()
    """`api_key`, `Authorization` or `GITHUB_TOKEN`."""
    VAGUE = auto()
    """`token` or `secret`, which may be a coin or a word in a game."""
    FAINT = auto()
    """`key` or `signature`, which mostly are something else."""


@lru_cache(maxsize=1024)
def _label_kind(label: str) -> _Label | None:
    *earlier, last = ["", *(word.lower() for word in re.findall(r"[A-Z]?[a-z0-9]+|[A-Z0-9]+(?![a-z])", label))]
    if not earlier or earlier[-1] in _NOT_SECRET:
        return None
    if (earlier[-1], last) in (("app", "id"), ("api", "keys")):
        return _Label.FAINT
    is_qualified = len(earlier) > 1
    if last.endswith(("password", "passwd", "passphrase")) or last == "pwd" or (last == "pass" and is_qualified):
        return _Label.PASSWORD
    if last in ("token", "secret"):
        return _Label.CLEAR if is_qualified or label.isupper() or label.startswith("-") else _Label.VAGUE
    if last == "key":
        is_variable_or_header = label.isupper() or "-" in label.lstrip("-")
        return _Label.CLEAR if earlier[-1] in _SECRET_KEYS or is_variable_or_header else _Label.FAINT
    if last in ("authorization", "apikey", "accesskey", "secretkey", "apitoken", "accesstoken", "authtoken"):
        return _Label.CLEAR
    if last in ("auth", "bearer", "cookie", "credential", "credentials", "jwt"):
        return _Label.VAGUE
    return _Label.FAINT if last in ("sig", "signature", "appid", "pat", "pass") else None


def _looks_random(value: str) -> bool:
    """Whether it has a long run of letters mixed with digits, as no name or word does."""
    return any(not run.isalpha() and not run.isdigit() for run in re.findall(r"[A-Za-z0-9]{16,}", value))


def _is_credential_word(found: re.Match[str]) -> bool:
    """Tells the value of an Authorization header from prose about basic authentication."""
    return _looks_random(found[1]) or found[1].endswith("=") or (found[0][:6] == "Bearer" and _has_digit(found[1]))


def _has_digit(value: str) -> bool:
    return any(map(str.isdigit, value))


def _is_key(kind: _Label | None, value: str, is_sent: bool) -> bool:
    """Whether a value under this kind of label is a key."""
    if kind is None or _PLACEHOLDER.search(value) or _LOCATION.search(value):
        return False
    if kind is _Label.PASSWORD and is_sent:
        return len(value) >= 3
    if kind is _Label.FAINT:
        return bool(re.fullmatch(r"[\w.~+/=%-]+", value)) and _looks_random(value)
    if kind is _Label.CLEAR and is_sent:
        return " " not in value and bool(value.strip("0123456789.") or len(value) > 8)
    if kind is _Label.VAGUE and is_sent:
        return " " not in value and len(value) >= 6 and not value.isalpha() and not value.isdigit()
    is_mixed = _has_digit(value) and any(map(str.isalpha, value))
    return " " not in value and len(value) >= (6 if kind is _Label.PASSWORD else 10) and is_mixed


def _labelled(label: str, text: str, is_sent: bool) -> Span | None:
    """The key in a text that is the whole value of an argument, a header, a variable or an option."""
    if label in ("-u", "--user") and (login := re.fullmatch(r"[A-Za-z][\w.@-]*:([^\s{$]+)", text)):
        return Span(*login.span(1), "password")
    if (kind := _label_kind(label)) is None:
        return None
    # The name of a scheme is no part of the key, and stays in the graph.
    scheme = r"[a-z][\w-]*(?= [^\s=\d]*\d\S*$)|" if label.lower().endswith("authorization") else ""
    prefix = re.match(rf"\s*(?:(?:{scheme}Bearer|Basic|Token|Bot|Api-?Key|Key) +)?", text, re.IGNORECASE)
    start, end = prefix.end() if prefix else 0, len(text.rstrip())
    value = text[start:end].replace("; ", ";") if label.lower() == "cookie" else text[start:end]
    is_next_option = label.startswith("-") and _OPTION.fullmatch(text)
    return Span(start, end, label) if _is_key(kind, value, is_sent) and not is_next_option else None


def _assigned(found: re.Match[str]) -> Span | None:
    """The key in `label=value`, `label: value` or `--label value`, within a longer text."""
    label, value, text = found["label"], found["value"], found.string
    if found["sign"] == " " and not label.startswith("--"):
        return None
    before = text[max(0, found.start() - 200) : found.start()]
    around = before + text[found.start() : found.end() + 200]
    is_parameter = found["sign"] == "=" and not found["quote"]
    is_sent = is_parameter and bool(
        before.endswith(("?", "&"))
        or (not before and (label.isupper() or label.startswith("--")) and found.end("value") == len(text))
        or (_CONNECTION_STRING.search(around) and not before.endswith((", ", "(", "  ")))
    )
    is_code = not found["quote"] and not is_sent and re.match(r"[A-Za-z_]\w*[.(\[]|[a-z]+\d?(?:_[a-z]+\d?)*$", value)
    kind = _label_kind(label)
    if is_sent and label.lower() == "key" and len(value) >= 16 and _has_digit(value):
        kind = _Label.CLEAR  # As many services name it in a query.
    if is_code or _STAND_IN.fullmatch(value) or not _is_key(kind, value, is_sent):
        return None
    return Span(*found.span("value"), label)


def _without_overlaps(spans: list[Span]) -> list[Span]:
    """Of spans that overlap, keeps the one that begins first, or else the longer."""
    kept: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if not kept or span.start >= kept[-1].end:
            kept.append(span)
    return kept
