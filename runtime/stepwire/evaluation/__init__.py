"""Evaluation: a graph run on many cases, in several variants, and scored.

A *case* is a row of inputs and expected values. A *variant* is the graph with another model or other settings. A *cell*
is one case run on one variant, once for each *repeat*. Its runs are ordinary runs in the journal.
A *sample* is one repeat of one case, and a *trial* is one graph, a variant or a judge, run on a sample.

Reading     file; cases, variants, mocks and rules; suite, which puts them together
Running     evaluator and estimate, on a bench; trials; calls, which finds each answer; earlier; spending; prices
Scoring     outcome and facts of a trial; scoring, with matching and judge
Results     results and stored; summary, by statistics; wording, table and report
"""
