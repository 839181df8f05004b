"""Statistics of the recorded runs, for `stepwire stats` and the studio.

facts    what one run adds
figures  many runs added up, in all and over time
alerts   thresholds on those figures
wording  how a figure reads
"""
