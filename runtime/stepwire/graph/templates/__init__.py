"""Templates: the Jinja texts in a node's settings, and the bare expressions of conditions.

A template is a pure function of the state. It cannot change a value, read a file or see a clock, so a replayed step
renders what it rendered the first time. Where stock Jinja would quietly give a doubtful result, it fails instead.

From a setting's text to its value:

    rendering.py      parses the text, finds the names that it reads, compiles it at first use and renders it
    rewriting.py      changes the syntax tree before that, where Jinja has no hook for a check
    environment.py    the Jinja environment: fields, operators and calls
    filters.py        the filters that differ from Jinja's
    comparing.py      comparisons and sorting, which know that a text may spell a number
    number_texts.py   reads such a text
    results.py        turns what Jinja gives into JSON or text
    limits.py         bounds the time and memory of one rendering
    working.py        shows an expression with its values put in
"""

from stepwire.graph.templates.environment import ENVIRONMENT
from stepwire.graph.templates.rendering import MISSING, Lookup, Template, expression, render, template, texts_in

__all__ = ["ENVIRONMENT", "MISSING", "Lookup", "Template", "expression", "render", "template", "texts_in"]
