"""`stepwire stats`."""
