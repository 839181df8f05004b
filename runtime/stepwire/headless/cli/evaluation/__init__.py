"""`stepwire eval`. The work is in `stepwire.evaluation`."""
