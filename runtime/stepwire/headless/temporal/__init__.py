"""Runs graphs on Temporal workers. The workflow drives the ordinary engine, and only its calls become activities.

cluster    hands runs over, as `stepwire.launch` starts them here
following  a run as its starter sees it; mirror: copies its events from Temporal into the local journal
worker     holds graphs and polls for their work
workflows  what Temporal replays; activities: what it does not; quick: calls that need no round trip
wire       names and messages; references: large values
"""

from __future__ import annotations

import os
from importlib.util import find_spec
from typing import TYPE_CHECKING

from stepwire.errors import UsageError

if TYPE_CHECKING:
    from stepwire.headless.temporal.cluster import Cluster


def cluster_for(address: str | None = None, namespace: str | None = None, queue: str | None = None) -> Cluster | None:
    """The cluster that the arguments or else the environment name, or None where runs stay on this machine."""
    address = (address or os.environ.get("STEPWIRE_TEMPORAL", "")).strip()
    if not address:
        return None
    if find_spec("temporalio") is None:
        raise UsageError("Running on Temporal needs more packages: pip install 'stepwire[temporal]'.")
    from stepwire.headless.temporal.cluster import Cluster

    return Cluster(address, namespace, queue or os.environ.get("STEPWIRE_QUEUE") or "stepwire")
