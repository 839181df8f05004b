"""Edits of a graph file: pure functions from one plain dict to the next, with no Qt."""
