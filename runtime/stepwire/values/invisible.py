"""Characters that a reader cannot see."""

import json
import re

INVISIBLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
"""Control characters, and those that hide text or reverse it."""


def revealed(text: str) -> str:
    """With each such character written as its JSON escape."""
    return INVISIBLE.sub(lambda found: json.dumps(found[0])[1:-1], text)
