"""Putting questions to the user, and answering those that wait, across runs.

asked      one question's words and the answers on offer, as the card on the canvas and the sheet both show them
inbox      what waits, and sending an answer to wherever its run is
window     the Questions window: `rows` list them, a `sheet` has one's form, and its `documents` stand beside it
focus      keeps a key that was meant for one question from answering the next
"""
