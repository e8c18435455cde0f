"""Tables that are too large for memory, or lie in several files."""
