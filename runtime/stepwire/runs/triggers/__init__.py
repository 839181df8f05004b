"""Starts a server's runs by themselves. Nothing here knows of HTTP.

An *event* is one delivery of a webhook, one time of a schedule or one new file. Each has an id that stays the same
however often it is seen, and that id is its run's idempotency key. So an event is offered until its run is on disk, and
offering it once too often does no harm. A run that is deleted leaves a receipt in `journal.triggers`.

served      the triggers of one server, from its start to its end
source      one trigger, which turns an event into one run
inputs      what an event gives to a run; the studio uses it too
webhook     who may deliver, and which deliveries are one event
bodies      a delivery's body as a value
samples     a made-up delivery, for the studio
clock       the times of a schedule, and those that were missed
folder      watches for files that have come to rest
listing     which files of a folder count
arrivals    which of those are new, changed or only renamed
wholeness   whether a file is still being copied
"""
