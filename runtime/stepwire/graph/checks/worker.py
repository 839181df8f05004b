"""Checks graphs for the studio, in a process of its own so that the window never waits for the interpreter.

Each line in is `{"document", "path"}`, and each line out is `{"problems"}` or `{"error"}`.
"""

import json
import sys
from pathlib import Path

from stepwire.graph.checks import check

MOST_PROBLEMS = 2000


def main() -> None:
    for line in sys.stdin.buffer:
        try:
            request = json.loads(line)
            answer: object = {"problems": check(request["document"], Path(request["path"]))[:MOST_PROBLEMS]}
        except Exception as error:  # Such as from another package's node type. The next edit may mend it.
            answer = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
