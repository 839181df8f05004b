"""Long-term memory: entries found by key, or by meaning and words together."""

from stepwire.services.memory.service import MemoryService

__all__ = ["MemoryService"]
