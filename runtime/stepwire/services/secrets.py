"""Secrets: put into a request just before it is sent, and taken out of whatever comes back."""

from __future__ import annotations

import base64
import copy
import json
import os
import re
from urllib.parse import quote, quote_plus

from stepwire.errors import Failure, UsageError
from stepwire.graph.program import Program
from stepwire.graph.validation import SECRET
from stepwire.system_keyring import keyring_value
from stepwire.values import Json
from stepwire.values.files import is_file
from stepwire.values.requests import ToolArguments

_SHORTEST_PART = 12
"""So many characters of a secret count as a part of it, and not as chance."""
_SIGN = re.compile(r"[^\w.-]", re.ASCII)


def secret_entry(name: str) -> str:
    """The keyring entry of a graph's secret. The prefix keeps a graph from naming a model's key."""
    return f"secret:{name}"


def no_value(name: str) -> str:
    return f"The secret '{name}' has no value. Set STEPWIRE_SECRET_{name}, or store it in the studio."


_ever_found: dict[str, str] = {}
"""The mask for each secret that any run of this process has looked up."""


def hide_any_secret(text: str) -> str:
    """For text that belongs to no run."""
    secrets = Secrets()
    for value, mask in list(_ever_found.items()):
        secrets.conceal(value, mask)
    return str(secrets.hide(text))


class Secrets:
    def __init__(self) -> None:
        self._values: dict[str, str] = {}
        self._masks: dict[str, str] = {}
        """What to show in place of each known spelling of a value."""
        self._pattern: re.Pattern[str] | None = None
        self._escaped: dict[re.Pattern[str], str] = {}
        """Masks by pattern, for values with punctuation, which each library escapes in a way of its own."""

    @property
    def any_known(self) -> bool:
        return self._pattern is not None

    def find(self, name: str) -> str | None:
        if name not in self._values:
            value = os.environ.get(f"STEPWIRE_SECRET_{name}") or keyring_value(secret_entry(name))
            if not value:
                return None
            self._values[name] = value
            _ever_found[value] = f"[secret {name}]"
            self.conceal(value, _ever_found[value])
        return self._values[name]

    def value(self, name: str) -> str:
        if (value := self.find(name)) is None:
            raise Failure("arguments", no_value(name))
        return value

    def require(self, root: Program) -> None:
        """Refuse to start if a tool's arguments need a secret that has no value, before earlier steps can act."""
        for program in root.family.values():
            if all(self.find(name) for name in program.secrets):
                continue
            for node in program.nodes:
                try:
                    for source in node.sources():
                        self.fill(source.text if source.kind == "arguments" else "")
                except Failure as failure:
                    raise UsageError(f"{node.id}: {failure.message}") from None

    def conceal(self, value: str, mask: str = "[hidden]") -> None:
        """Hide the value from now on, also as it is spelt in a URL, in JSON or HTML, by repr and in base64."""
        if value.strip() and value not in self._masks:
            forms = {value, value.strip(), quote(value), quote(value, safe=""), quote_plus(value)}
            forms |= {json.dumps(value)[1:-1], repr(value)[1:-1], *_base64_forms(value.encode())}
            forms |= {line for line in map(str.strip, value.splitlines()) if len(line) >= _SHORTEST_PART}
            self._masks |= dict.fromkeys(forms, mask)
            self._pattern = re.compile("|".join(map(re.escape, sorted(self._masks, key=len, reverse=True))))
            if _SIGN.search(value := value.strip()):
                self._escaped[re.compile("".join(map(_spellings, value)))] = mask

    def hide(self, value: Json, cut_too: bool = False) -> Json:
        """`cut_too` is for messages, which often quote only the beginning or the end of a long value."""
        if self._pattern is None:
            return value
        if isinstance(value, str):
            value = self._pattern.sub(lambda found: self._masks[found[0]], value)
            for pattern, mask in self._escaped.items():
                value = pattern.sub(mask, value)
            for form, mask in self._masks.items() if cut_too else ():
                if form[:_SHORTEST_PART] in value or form[-_SHORTEST_PART:] in value:
                    value = _hide_beginnings(value, form, mask)
                    value = _hide_beginnings(value[::-1], form[::-1], mask[::-1])[::-1]
            return value
        if isinstance(value, list):
            return [self.hide(item, cut_too) for item in value]
        if is_file(value):  # A short secret may turn up in a digest by chance.
            return {**value, "name": self.hide(value["name"]), "media_type": self.hide(value["media_type"])}
        if isinstance(value, dict):
            return {self.hide(key): self.hide(item, cut_too) for key, item in value.items()}
        return self._masks.get(str(value), value) if type(value) is int else value

    def fill(self, text: str) -> str:
        """For text that comes straight from the graph file, such as an MCP setting."""
        return SECRET.sub(lambda found: self.value(found[1]), text)

    def arguments(self, request: ToolArguments) -> Json:
        """The `args` of a request made by `Context.arguments`, with the secrets in their places.

        The places are given by position, so text from a user or a model that looks like a secret's name stays text.
        """
        args = request["args"]
        for (*path, last), start, end, name in reversed(request.get("secrets", ())):
            # The request is recorded, so each list or object on the way to the text is copied.
            holder: Json = copy.copy(args)
            args = holder
            for part in path:
                holder[part] = copy.copy(holder[part])
                holder = holder[part]
            holder[last] = holder[last][:start] + self.value(name) + holder[last][end:]
        return args


def _hide_beginnings(text: str, secret: str, mask: str) -> str:
    """Mask each stretch of the text that is how the secret begins, and is long enough to be no chance."""
    if len(secret) <= _SHORTEST_PART:
        return text
    first, *others = text.split(secret[:_SHORTEST_PART])
    rest = secret[_SHORTEST_PART:]
    remainders = [part.removeprefix(os.path.commonprefix([part, rest])) for part in others]  # noqa: RUF071
    return mask.join([first, *remainders])


def _spellings(character: str) -> str:
    """A pattern for the character as it is, or escaped for a URL, JSON, HTML or a Python literal."""
    if not _SIGN.match(character):
        return re.escape(character)
    codes = [f"{byte:02x}" for byte in character.encode()]
    ways = [
        re.escape(way) for way in {character, quote_plus(character), json.dumps(character)[1:-1].lstrip("\\")} if way
    ]
    ways += ["".join(f"%(?:25)?{code}" for code in codes), r"\\*".join(f"x{code}" for code in codes)]
    ways += [f"u{ord(character):04x}", r"&#?\w{2,7};"]
    return rf"\\{{0,7}}(?i:{'|'.join(ways)})"


def _base64_forms(data: bytes) -> set[str]:
    """The stretch of base64 that the data alone decides, at each alignment, as in a Basic authorization header."""
    forms = {base64.b64encode(data).decode()}
    for shift in range(3):
        text = base64.b64encode(bytes(shift) + data).decode()
        forms.add(text[(shift * 8 + 5) // 6 : (shift + len(data)) * 8 // 6])
    return {form for form in forms if len(form) >= 8}
