"""Selection by fuzzy rough sets."""
