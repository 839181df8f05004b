"""Moved to `stepwire.debug.faults`."""

from stepwire.debug.faults import Faulty, check_faults, is_replaced

__all__ = ["Faulty", "check_faults", "is_replaced"]
