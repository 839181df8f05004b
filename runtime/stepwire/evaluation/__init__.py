"""Evaluation: a graph run on many cases, in several variants, and scored.

A *case* is a row of inputs and expected values. A *variant* is the graph with another model or other settings. A *cell*
is one case run on one variant, once for each *repeat*. Its runs are ordinary runs in the journal.

file        the evaluation file
cases       reads the cases
suite       the file made ready to run
results     what comes of it: cells and their scores
summary     means, intervals and comparisons, by `statistics`
estimate    the calls and cost to expect
evaluator   runs and scores the cells
stored      earlier evaluations, and people's marks
"""
