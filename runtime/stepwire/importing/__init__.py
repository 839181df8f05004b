"""Turns another program's flow into a graph. Nothing here runs the flow's code, or reaches the hosts that it names.

command.py     the whole job, from a file to a folder
yaml_file.py   reads the file, within limits
dify/          makes the graph
key_removal.py takes keys out of it, which keys.py keeps as secrets
saving.py      writes the files, all or none
report.py      what is missing, and what differs
    mending.py     edits that deal with those later
"""

from pathlib import Path

FLOW_SUFFIXES = (".yml", ".yaml")


def is_flow_file(path: Path) -> bool:
    return path.suffix.lower() in FLOW_SUFFIXES
