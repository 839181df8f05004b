"""The tools with which a model builds and debugs graphs. `stepwire mcp` and the studio's Assistant offer the same ones.

| Module | Job |
|---|---|
| `toolbox` | The tools. Their docstrings and type hints are what the model is told |
| `workspace`, `draft` | Where they work: the files of one folder, or a copy of the graph that is open in the studio |
| `trials`, `guard` | Run a graph with mocks and answers; refuse each call that the user has not allowed |
| `guide`, `listing`, `reports` | Put into words: node types and rules; a folder; problems, edits and runs |
| `assistant`, `assistant_worker`, `progress` | The Assistant's own graph, its process, and what its user is shown |

Whatever a model sends is untrusted, and so is any graph that it has edited.
"""
