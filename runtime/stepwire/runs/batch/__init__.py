"""Batches: a run for each row of a table."""
