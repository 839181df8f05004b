"""How the join rule (see `joins`) is put to people: on cards, in forms, in messages and in the manual alike."""

from collections.abc import Iterable

LABEL = "Needs"
HINT = "A join waits for every branch that can still come. This says whether it runs when one went elsewhere."
CHOICES = {"all": "all branches", "no_failure": "no failed branch", "any": "any branch"}
"""By the value of `needs`. Each reads on from the word "needs"."""
EXPLANATIONS = {
    "all": "It is skipped if a branch went elsewhere or failed.",
    "no_failure": "It runs without a branch that went elsewhere, and is skipped if one failed.",
    "any": "It runs with whichever branches came.",
}
FIX = "any"
"""The value of `needs` with which a join is never skipped."""
FIX_LABEL = f"Run it with {CHOICES[FIX]}"
"""For a button."""


def rule(needs: str) -> str:
    """Such as "needs all branches"."""
    return f"needs {CHOICES[needs]}"


def turn(node: str, port: str, failed: bool) -> str:
    return f"'{node}' failed" if failed else f"'{node}' left by '{port}'"


def why_skipped(join: str, needs: str, turns: Iterable[str]) -> str:
    """Such as "'merge' needs all branches, and 'risk' left by 'else'". Each of `turns` comes from `turn`."""
    return f"'{join}' {rule(needs)}, and {' and '.join(dict.fromkeys(turns))}"


def choice(needs: str) -> str:
    """A value of `needs` as the studio offers it, and as the file has it."""
    return f"""{CHOICES[needs]} ("needs": "{needs}")"""


def fix(join: str) -> str:
    """The cure as a sentence, for where there is no button."""
    return f"To run '{join}' anyway, set its {LABEL} to {choice(FIX)}."
