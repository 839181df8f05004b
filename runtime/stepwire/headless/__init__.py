"""Everything that runs graphs without the studio."""
