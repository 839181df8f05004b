"""Takes secrets out of the bytes of files, as `Secrets.hide` takes them out of text."""

from __future__ import annotations

import asyncio

from stepwire.files import Holder
from stepwire.files.shelf import shelf
from stepwire.services.secrets import Secrets
from stepwire.values import Json
from stepwire.values.files import FileValue, files_in, with_files_replaced


async def hidden_in_files(value: Json, secrets: Secrets, run: Holder) -> Json:
    """A file that holds a secret gives way to a copy without it. What is compressed inside a file is not seen."""
    if not secrets.any_known or not (files := list(files_in(value))):
        return value
    changes = await asyncio.to_thread(_cleaned, files, secrets, run)
    return with_files_replaced(value, lambda file: {**file, **changes.get(file["sha256"], {})}) if changes else value


def _cleaned(files: list[FileValue], secrets: Secrets, run: Holder) -> dict[str, dict[str, Json]]:
    """By the digest of each file that held a secret, the size and digest of its copy."""
    changes = {}
    for name, file in {file["sha256"]: file for file in files if run.has(file)}.items():
        text = run.read(file).decode(errors="surrogateescape")
        if (hidden := secrets.hide(text)) != text:
            copy = run.keep(hidden.encode(errors="surrogateescape"))
            changes[name] = {"size": copy["size"], "sha256": copy["sha256"]}
    shelf().release_some(run.name, changes)
    return changes
