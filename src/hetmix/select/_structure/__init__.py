"""Selection guided by the feature graph."""
