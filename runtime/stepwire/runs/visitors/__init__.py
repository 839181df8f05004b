"""People who use a served graph through a link, and may see only their own part of it. Nothing here knows of HTTP.

links      links, and the passes of their visitors
allowance  how much a link's visitors may send and spend
inputs     what a visitor may give a run
turns      what a visitor may see of a run
threads    a visitor's conversation, and following its last run
passages   what a citation opens
"""
