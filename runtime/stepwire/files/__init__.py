"""The bytes behind file values. Whatever reads or writes them blocks, so on an event loop call it on a thread."""

from stepwire.files.holders import Holder, files_of, scratch
from stepwire.files.shelf import local_path

__all__ = ["Holder", "files_of", "local_path", "scratch"]
