"""The graph being edited: its undo history, its file and what its user trusts. Views hold ids and read it."""

from stepwire_studio.document.document import Change, Document
from stepwire_studio.document.undo import Selection

__all__ = ["Change", "Document", "Selection"]
