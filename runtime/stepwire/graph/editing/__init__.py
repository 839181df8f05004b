"""Edits of a graph file, shared by every editor. Nothing here loads Qt or runs a graph.

An edit is a pure function from a `GraphIndex` (a document with look-ups over it) to a new document. It takes a graph
however unfinished it is, keeps whatever it does not understand, and raises `EditError` where it would lose something.

| To | See |
|---|---|
| Add, remove and change nodes and wires | `edits`; `wiring` adds the help of `guesses`, and `remembering` a history |
| Make several edits at once; compare or join two versions | `patching`; `changes`, `merging` |
| Build a team of agents; add a trigger | `teams`; `triggers` |
| Ask what a graph could do on this machine | `powers` |
| Rename something with all that refers to it | `renames`, which finds the references through `references` |
| Add several nodes ready-wired | `patterns`, which `placing` puts in |
| Ask about a node | `data_flow` for what it reads and what reads it, `joining` for its rule as a join |
| Copy and paste | `fragments`, and `paths` for the files that a graph names |
| Work on subgraphs | `nesting`, `collapse` and `expand` |
| Place cards | `layout` and `arranging` |
| Save without disturbing a file's formatting | `splicing` |
"""
