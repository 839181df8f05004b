"""Answering the questions that wait, across runs.

inbox      what waits, and sending an answer to wherever its run is
rows       the list, as the Questions panel and the window both show it
sheet      one question, with its form and its buttons
documents  the files and texts beside it

`docks.questions_window` puts them side by side.
"""
