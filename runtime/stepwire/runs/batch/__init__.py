"""Batches: a run for each row of a table, carried on as often as needed, with no side effect repeated unasked.

rows     reads the table
plan     finds each row among those that the journal has stored for the graph (see `journal.batches`)
repeats  keeps an edited row from repeating the side effects of the row that it was
batch    starts, resumes or mends each row's run
results  gives the outcome as JSON or CSV
"""
