"""The keys in an imported file. Each becomes a secret, and its value is written nowhere but in the keyring."""

from __future__ import annotations

import re

from stepwire.errors import StorageError, UsageError
from stepwire.graph.key_search import keys_in_prose
from stepwire.services.secrets import Secrets, secret_entry
from stepwire.settings import write_keyring
from stepwire.values import Json
from stepwire.values.updates import numbered_name

_MOST_KEYS = 100
_SHORTEST_HIDDEN, _SHORTEST_WORD = 6, 12
"""A shorter value would turn up in other texts by chance, and all the more if it has only letters."""


class Keys:
    def __init__(self) -> None:
        self.values: dict[str, str] = {}
        """By the secret's name. Empty where the file has the name alone."""
        self._stored = Secrets()
        self._written: list[str] = []

    def secret_for(self, label: str, value: str = "") -> str:
        """The name of a secret for this value.

        Secrets are shared between graphs. So a name that holds another value is passed over: the import must neither
        replace that value, nor let a stranger's flow send it somewhere.
        """
        if value and (known := next((name for name, held in self.values.items() if held == value), None)):
            return known
        if len(self.values) >= _MOST_KEYS:
            raise UsageError(f"The file holds more than {_MOST_KEYS} keys or passwords, as no flow does.")
        wanted = "_".join(re.findall(r"[A-Z0-9]+", label.upper()))[:60]
        name, taken = wanted if wanted.isidentifier() else f"KEY_{wanted}".rstrip("_"), set(self.values)
        while name in taken or self._stored.find(name) not in (None, value):
            taken.add(name)
            name = numbered_name(name, taken)
        self.values[name] = value
        return name

    def hidden(self, value: Json) -> Json:
        """With the secret's name in place of each known value, and of whatever else is plainly a key."""
        if isinstance(value, dict):
            return {self.hidden(key): self.hidden(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.hidden(item) for item in value]
        if not isinstance(value, str):
            return value
        for span in keys_in_prose(value) if len(value) > 2 * _SHORTEST_HIDDEN else ():
            self.secret_for(span.label, value[span.start : span.end])
        for name, key in sorted(self.values.items(), key=lambda pair: -len(pair[1])):
            if len(key) >= (_SHORTEST_WORD if key.isalpha() else _SHORTEST_HIDDEN):
                value = value.replace(key, f"[secret {name}]")
        return value

    def store(self, name: str) -> bool:
        """Whether the secret now has a value."""
        if self._stored.find(name):
            return True
        try:
            if value := self.values[name]:
                write_keyring(secret_entry(name), value, f"STEPWIRE_SECRET_{name}")
                self._written.append(name)
        except StorageError:
            return False
        return bool(value)

    def forget_stored(self) -> None:
        """For an import that fails after all."""
        for name in self._written:
            write_keyring(secret_entry(name), "", f"STEPWIRE_SECRET_{name}")
